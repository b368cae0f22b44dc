#pragma once

#include <cstdint>

#include "core/launch/divert/path.h"
#include "core/launch/divert/scratch.h"

// Copies of large files that hold only the chunks that were written to. The script has the copy open, so its
// size, position and locks are the kernel's. Reads of the other chunks go to the real file.
namespace fusescope::divert {

inline constexpr std::int64_t kChunkBytes = 1 << 20;

class Partial {
 public:
  explicit Partial(long number = -1) : number_(number) {}
  // Costs no system call as long as the job has no partial copy.
  static Partial of(long file) { return shared().partial_count == 0 ? Partial() : find(file); }

  explicit operator bool() const { return number_ >= 0; }
  [[nodiscard]] long number() const { return number_; }
  [[nodiscard]] std::int64_t chunks() const { return record().chunks; }
  [[nodiscard]] bool has_chunk(std::int64_t chunk) const;

  [[nodiscard]] long open_real() const;
  [[nodiscard]] long open_copy() const;

  // Copies the chunks that these bytes touch. Returns 0 or -errno.
  [[nodiscard]] long fill(std::int64_t offset, std::int64_t bytes) const;
  [[nodiscard]] long fill_all() const { return fill(0, chunks() * kChunkBytes); }
  // Before the copy is cut to that size.
  [[nodiscard]] long forget_beyond(std::int64_t bytes) const;

 private:
  static Partial find(long file);
  [[nodiscard]] PartialCopy& record() const { return shared().partials[number_]; }
  [[nodiscard]] Path part(std::string_view ending) const;
  [[nodiscard]] volatile char* chunk_map() const;

  long number_;
};

// Makes the empty file `copy` a partial copy. Needs the lock. Gives -ENFILE if there are too many.
long make_partial_copy(const Path& real, std::int64_t bytes, const Path& copy, bool in_memory);

// These accept any file.
long complete_copy(const Path& file);
long forget_real_data(const Path& file, std::int64_t beyond_bytes);
long truncate_open_file(long file, std::int64_t bytes);

}  // namespace fusescope::divert
