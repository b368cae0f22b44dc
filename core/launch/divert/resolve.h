#pragma once

#include <dirent.h>

#include <cstdint>

#include "core/launch/divert/path.h"
#include "core/launch/divert/scratch.h"

// Finds what a path names for the script, in the real folders and the scratch tree above them.
namespace fusescope::divert {

// What becomes of a link at the end of the path.
enum class Follow : std::uint8_t {
  kAlways,
  kOnlyWithSlash,  // As lstat
  kNever           // As unlink and rename
};

struct Place {
  Path path;  // As the script knows it, without links. Its folder exists, unless resolve() failed.
  Path real;  // The real file that shows here, or the real folder that shows through an own one
  bool has_real = false;
  bool is_own = false;       // The scratch tree has it.
  bool has_entry = false;    // Or has at least a stand-in for it
  bool is_kept = false;      // Writes are real here. `real` is then set even if it does not exist.
  bool is_diverted = false;  // Otherwise the kernel would find the same by itself.
  bool ends_in_slash = false;
  bool ends_in_dot = false;

  [[nodiscard]] bool exists() const { return is_own || has_real; }
  // Where its data and attributes are.
  [[nodiscard]] Path current() const;
  // What to give the kernel for reading. A folder keeps the identity of its real one, since programs that
  // walk a tree check that it stays the same.
  [[nodiscard]] Path for_reading() const;
};

// Returns 0 even if the last name is missing, and otherwise -errno.
long resolve(long folder, const char* path, Follow follow, Place& place);

// What to give the kernel in place of `path` for reading: itself, or `buffer`. Null with errno if it is
// missing.
[[nodiscard]] const char* path_for_reading(const char* path, Path& buffer);

template <typename Take>
long for_each_real_entry(const Path& folder, const Take& take) {
  const Opened file(open_privately(folder, O_RDONLY | O_DIRECTORY));
  alignas(dirent64) std::array<char, 4096> buffer;
  long size = file.get();
  while (!file.failed() && (size = kernel(SYS_getdents64, file.get(), buffer.data(), buffer.size())) > 0) {
    for (long at = 0; at < size;) {
      auto* entry = reinterpret_cast<dirent64*>(buffer.data() + at);
      at += entry->d_reclen;
      if (!take(*entry)) return 0;
    }
  }
  return size;
}

[[nodiscard]] inline bool is_dot(std::string_view name) { return name == "." || name == ".."; }

// Gives a stand-in's entry the type and number of its real file.
void describe_stand_in(const Path& link, dirent64& entry);

// Calls `take` with each entry of an own folder, until it returns false. Returns 0 or -errno.
template <typename Take>
long for_each_entry(const Place& folder, const Take& take) {
  const Path own = scratch_path(folder.path);
  bool goes_on = true;
  const long error = for_each_real_entry(own, [&](dirent64& entry) {
    if (entry.d_name == name_of(kNotes)) return true;
    if (entry.d_type == DT_LNK) describe_stand_in(Path(own, "/", entry.d_name), entry);
    return goes_on = take(entry);
  });
  if (error != 0 || !goes_on || !folder.has_real) return error;
  return for_each_real_entry(folder.real, [&](dirent64& entry) {
    return exists(Path(own, "/", entry.d_name)) || exists(Path(own, kClaimed, "/", entry.d_name)) ||
           take(entry);
  });
}

}  // namespace fusescope::divert
