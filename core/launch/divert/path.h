#pragma once

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <climits>
#include <cstring>
#include <string_view>

#include "core/launch/divert/kernel.h"

namespace fusescope::divert {

[[nodiscard]] inline std::string_view after(std::string_view text, std::size_t count) {
  text.remove_prefix(std::min(count, text.size()));
  return text;
}

[[nodiscard]] inline std::string_view first(std::string_view text, std::size_t count) {
  return {text.data(), std::min(count, text.size())};
}

// The root is the empty path here, so that a child is always `parent + "/" + name`.
[[nodiscard]] inline std::string_view parent_of(std::string_view path) {
  return path.empty() ? path : first(path, path.rfind('/'));
}

[[nodiscard]] inline std::string_view name_of(std::string_view path) {
  return after(path, path.rfind('/') + 1);
}

[[nodiscard]] inline bool is_within(std::string_view path, std::string_view folder) {
  return path.starts_with(folder) && (path.size() == folder.size() || path[folder.size()] == '/');
}

// It never allocates, since allocators and signal handlers open files too. One that has grown too long is
// longer than the kernel accepts, so it can never name another file.
class Path {
 public:
  Path() { text_[0] = 0; }
  template <typename... Parts>
  explicit Path(const Parts&... parts) : Path() {
    (add(parts), ...);
  }
  Path(const Path& other) : Path() { add(other.view()); }
  Path& operator=(const Path& other) {
    if (this != &other) set(other.view());
    return *this;
  }

  Path& add(std::string_view part) {
    part = first(part, PATH_MAX - size_);
    std::memmove(text_.data() + size_, part.data(), part.size());
    return cut(size_ + part.size());
  }
  Path& add(long number) {
    if (number >= 10) add(number / 10);
    const char digit = static_cast<char>('0' + (number < 0 ? 0 : number % 10));
    return add(std::string_view(&digit, 1));
  }
  // `text` may be a part of this path.
  Path& set(std::string_view text) {
    size_ = 0;
    return add(text);
  }
  Path& cut(std::size_t size) {
    text_[size_ = size] = 0;
    return *this;
  }
  // Becomes the link's target. Returns its length, or -errno and stays as it was.
  long read_link(const char* link) {
    const long size = kernel(SYS_readlinkat, AT_FDCWD, link, text_.data(), PATH_MAX);
    if (size >= 0) cut(size);
    return size;
  }
  long read_working_folder() {
    const long size = kernel(SYS_getcwd, text_.data(), PATH_MAX);
    if (size > 0) cut(size - 1);
    return size;
  }

  [[nodiscard]] const char* c_str() const { return text_.data(); }
  [[nodiscard]] std::string_view view() const { return {text_.data(), size_}; }
  operator std::string_view() const { return view(); }
  [[nodiscard]] std::size_t size() const { return size_; }
  [[nodiscard]] bool is_too_long() const { return size_ == PATH_MAX; }

 private:
  std::size_t size_ = 0;
  std::array<char, PATH_MAX + 1> text_;
};

inline long status_of(const Path& path, struct stat& status) {
  return kernel(SYS_newfstatat, AT_FDCWD, path, &status, AT_SYMLINK_NOFOLLOW);
}

[[nodiscard]] inline bool exists(const Path& path) {
  struct stat status = {};
  return status_of(path, status) == 0;
}

[[nodiscard]] inline long open_privately(const Path& path, int flags, int mode = 0600) {
  return kernel(SYS_openat, AT_FDCWD, path, flags | O_CLOEXEC, mode);
}

}  // namespace fusescope::divert
