#include "core/launch/divert/resolve.h"

#include "core/launch/divert/kept.h"

namespace fusescope::divert {
namespace {

constexpr int kMostLinks = 40;

// Folders that are plainly real, and stay so until something is made own or renamed. Imports and data sets
// go to the same few again and again.
std::array<std::atomic<std::uint64_t>, 4096> plain_folders;

std::uint64_t key_of(std::string_view folder, std::uint32_t folder_changes) {
  std::uint64_t key = 0xcbf29ce484222325U ^ (std::uint64_t{folder_changes} << 32U);  // FNV-1a
  for (const char letter : folder) key = (key ^ static_cast<unsigned char>(letter)) * 0x100000001b3U;
  return key;
}

// Follows a path name by name. Each look is a readlink, which network file systems answer faster than a stat.
class Walk {
 public:
  Walk(Place& place, Follow follow) : place_(place), follow_(follow) {}

  long start(long folder, std::string_view path) {
    if (path.empty()) return -ENOENT;
    if (path.front() != '/') {
      if (const long error = take_folder(static_cast<int>(folder))) return error;
      rest_.add("/");
    }
    rest_.add(path);
    place_.ends_in_slash = path.ends_with('/');
    if (rest_.is_too_long()) return -ENAMETOOLONG;
    go_to_root("");
    const std::size_t folder_size = parent_of(rest_).size();
    const std::uint64_t key = key_of(parent_of(rest_), shared().folder_changes);
    std::atomic<std::uint64_t>& known = plain_folders[(key >> 32U) % plain_folders.size()];
    if (known == key) go_to_plain_folder(parent_of(rest_));
    for (std::string_view name; !(name = next_name()).empty();) {
      if (!has_turned_ && place_.path.size() == folder_size && is_last() && is_plainly_real()) known = key;
      if (const long error = is_dot(name) ? take_dots(name) : take_name(name)) {
        place_.path.add(after(rest_, at_));
        return error;
      }
    }
    if (place_.is_own && !ends_in_link_)
      place_.has_real = place_.real.read_link(Path(own_path(), kRealLink).c_str()) > 0;
    return 0;
  }

 private:
  long take_folder(int folder) {
    if (folder == AT_FDCWD ? rest_.read_working_folder() < 0
                           : folder < 0 || rest_.read_link(Path("/proc/self/fd/", folder).c_str()) < 0)
      return folder == AT_FDCWD ? -ENOENT : -EBADF;
    if (!rest_.view().starts_with('/')) return -ENOTDIR;
    const Path given = rest_;
    as_script_sees(rest_);
    place_.is_diverted = given.view() != rest_.view();
    return 0;
  }

  [[nodiscard]] Path own_path() const { return scratch_path(place_.path); }
  [[nodiscard]] bool is_last() const {
    return rest_.view().find_first_not_of('/', at_) == std::string_view::npos;
  }

  std::string_view next_name() {
    const std::string_view start = after(rest_, rest_.view().find_first_not_of('/', at_));
    const std::string_view name = first(start, start.find('/'));
    at_ = rest_.size() - start.size() + name.size();
    return name;
  }

  void go_to_root(std::string_view root) {
    place_.path.set(root);
    place_.is_own = place_.has_entry = true;
    place_.is_kept = place_.has_real = false;
  }

  [[nodiscard]] bool is_plainly_real() const {
    return !place_.has_entry && !place_.is_kept && place_.real.view() == place_.path.view() &&
           rest_.view().starts_with(place_.path);
  }

  void go_to_plain_folder(std::string_view folder) {
    place_.real = place_.path.set(folder);
    place_.is_own = place_.has_entry = false;
    place_.has_real = true;
    at_ = folder.size();
  }

  long start_again(std::string_view folder, std::string_view link) {
    has_turned_ = true;
    rest_ = Path(folder, "/", link, after(rest_, at_));
    at_ = 0;
    go_to_root("");
    return rest_.is_too_long() ? -ENAMETOOLONG : 0;
  }

  long take_dots(std::string_view name) {
    struct stat status = {};
    if (const long error = status_of(place_.current(), status)) return error;
    if (!S_ISDIR(status.st_mode)) return -ENOTDIR;
    place_.ends_in_dot = is_last();
    return name == "." ? 0 : start_again(parent_of(place_.path), "");
  }

  long take_name(std::string_view name) {
    if (name.size() > NAME_MAX) return -ENAMETOOLONG;
    const std::string_view path = place_.path.add("/").add(name);
    const bool is_memory_root = is_in_memory(path) && path == kSharedMemory;
    if (path == shared().files.data() || path == shared().memory.data() || is_memory_root) {
      place_.is_diverted |= !is_memory_root;
      go_to_root(path == shared().files.data() ? "" : kSharedMemory);
      return 0;
    }
    if (place_.is_kept || is_kept_root(path)) {
      place_.is_kept = true;
      place_.is_own = place_.has_entry = false;
      place_.real = place_.path;
      return look_at_real();
    }
    if (place_.is_own) return look_in_scratch(name);
    place_.has_entry = false;
    place_.real.add("/").add(name);
    return look_at_real();
  }

  long look_in_scratch(std::string_view name) {
    const Path own = own_path();
    long size = link_.read_link(own.c_str());
    if (size == -ENOENT && place_.real.read_link(Path(parent_of(own), kRealLink).c_str()) > 0) {
      if (!exists(Path(parent_of(own), kClaimed, "/", name))) {
        place_.is_own = place_.has_entry = false;
        place_.real.add(place_.real.size() > 1 ? "/" : "").add(name);
        return look_at_real();
      }
      size = link_.read_link(own.c_str());  // An entry is made before it is claimed, and may be new.
    }
    place_.is_diverted = true;
    place_.has_real = false;
    place_.has_entry = place_.is_own = size >= 0 || size == -EINVAL;
    if (size < 0) return size == -EINVAL || (size == -ENOENT && is_last()) ? 0 : size;
    if (!link_.view().starts_with(kStandIn)) return take_link();
    place_.is_own = false;
    place_.real.set(after(link_, kStandIn.size()));
    return look_at_real();
  }

  long look_at_real() {
    const long size = link_.read_link(place_.real.c_str());
    place_.has_real = size >= 0 || size == -EINVAL;
    if (size >= 0) return take_link();
    // A kept place may lie in a folder that exists only for the script.
    return size == -EINVAL || (size == -ENOENT && is_last()) ? 0 : size;
  }

  long take_link() {
    const bool follows_last =
        follow_ == Follow::kAlways || (follow_ == Follow::kOnlyWithSlash && place_.ends_in_slash);
    if ((ends_in_link_ = is_last() && !follows_last)) return 0;
    if (++links_ > kMostLinks) return -ELOOP;
    if (is_within(place_.path, "/proc")) {
      if (is_open_stream()) return is_last() ? 0 : -ENOTDIR;
      if (link_.view().starts_with('/')) as_script_sees(link_);
      return start_again(link_.size() == 0 || link_.view().starts_with('/') ? "" : parent_of(place_.path),
                         link_);
    }
    return start_again(link_.view().starts_with('/') ? "" : parent_of(place_.path), link_);
  }

  // A link in /proc to a pipe or a file without a name, or to where the user has sent the output.
  [[nodiscard]] bool is_open_stream() const {
    const std::string_view link = link_;
    const std::string_view path = place_.path;
    return (!link.starts_with('/') && link.find(':') != std::string_view::npos) ||
           link.ends_with(" (deleted)") ||
           (is_last() && (path.ends_with("/fd/1") || path.ends_with("/fd/2")));
  }

  Place& place_;
  Follow follow_;
  Path rest_;
  std::size_t at_ = 0;
  Path link_;
  int links_ = 0;
  bool ends_in_link_ = false;
  bool has_turned_ = false;  // At a link or at ".."
};

}  // namespace

Path Place::current() const { return is_own ? scratch_path(path) : real; }

Path Place::for_reading() const {
  Path result = has_real || is_kept ? real : scratch_path(path);
  if (is_own && has_real && !divert::exists(real)) result = scratch_path(path);
  if (ends_in_slash) result.add("/");
  return result;
}

long resolve(long folder, const char* path, Follow follow, Place& place) {
  place.path.cut(0);
  place.is_diverted = place.ends_in_dot = place.has_real = place.is_own = place.is_kept = false;
  return path == nullptr ? -EFAULT : Walk(place, follow).start(folder, path);
}

const char* path_for_reading(const char* path, Path& buffer) {
  Place place;
  const long error = resolve(AT_FDCWD, path, Follow::kAlways, place);
  if (!place.is_diverted) return path;
  if (with_errno(error == 0 && !place.exists() ? -ENOENT : error) != 0) return nullptr;
  return (buffer = place.for_reading()).c_str();
}

void describe_stand_in(const Path& link, dirent64& entry) {
  Path target;
  struct stat status = {};
  if (target.read_link(link.c_str()) < 0 || !target.view().starts_with(kStandIn) ||
      status_of(target.set(after(target, kStandIn.size())), status) != 0)
    return;
  entry.d_type = IFTODT(status.st_mode);
  entry.d_ino = status.st_ino;
}

}  // namespace fusescope::divert
