// The C library's functions that take a path. Only those that read need to be here, since the filter catches
// the others. It cannot catch reads, because the loader makes some before this library is there.

#include <sys/inotify.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/statvfs.h>
#include <sys/un.h>
#include <unistd.h>

#include <cstdlib>

#include "core/launch/divert/calls.h"
#include "core/launch/divert/exports.h"
#include "core/launch/divert/resolve.h"

// For a function whose arguments become those of one system call. It may name them a to f.
#define FUSESCOPE_AS_CALL(symbol, ...)                                                                \
  long diverted_##symbol([[maybe_unused]] long a, [[maybe_unused]] long b, [[maybe_unused]] long c,   \
                         [[maybe_unused]] long d, [[maybe_unused]] long e, [[maybe_unused]] long f) { \
    return diverted(__VA_ARGS__);                                                                     \
  }                                                                                                   \
  FUSESCOPE_REPLACES(symbol, diverted_##symbol)
#define FUSESCOPE_AS_CALL_WITH_64(symbol, ...) \
  FUSESCOPE_AS_CALL(symbol, __VA_ARGS__);      \
  FUSESCOPE_REPLACES(symbol##64, diverted_##symbol)

namespace fusescope::divert {
namespace {

// The upper half of a register that holds an int is arbitrary.
long as_int(long value) { return static_cast<int>(value); }

}  // namespace

extern "C" {

FUSESCOPE_AS_CALL_WITH_64(open, SYS_openat, AT_FDCWD, a, as_int(b), c & 07777);
FUSESCOPE_AS_CALL_WITH_64(openat, SYS_openat, a, b, as_int(c), d & 07777);
FUSESCOPE_REPLACES(__open_2, diverted_open);
FUSESCOPE_REPLACES(__open64_2, diverted_open);
FUSESCOPE_REPLACES(__openat_2, diverted_openat);
FUSESCOPE_REPLACES(__openat64_2, diverted_openat);
FUSESCOPE_AS_CALL_WITH_64(stat, SYS_newfstatat, AT_FDCWD, a, b);
FUSESCOPE_AS_CALL_WITH_64(lstat, SYS_newfstatat, AT_FDCWD, a, b, AT_SYMLINK_NOFOLLOW);
FUSESCOPE_AS_CALL_WITH_64(fstatat, SYS_newfstatat, a, b, c, d);
// Wheels that were built for an older C library call these.
FUSESCOPE_AS_CALL_WITH_64(__xstat, SYS_newfstatat, AT_FDCWD, b, c);
FUSESCOPE_AS_CALL_WITH_64(__lxstat, SYS_newfstatat, AT_FDCWD, b, c, AT_SYMLINK_NOFOLLOW);
FUSESCOPE_AS_CALL_WITH_64(__fxstatat, SYS_newfstatat, b, c, d, e);
FUSESCOPE_AS_CALL(statx, SYS_statx, a, b, c, d, e);
FUSESCOPE_AS_CALL_WITH_64(statfs, SYS_statfs, a, b);
FUSESCOPE_AS_CALL(access, SYS_faccessat, AT_FDCWD, a, b);
FUSESCOPE_REPLACES(eaccess, diverted_access);
FUSESCOPE_REPLACES(euidaccess, diverted_access);
FUSESCOPE_AS_CALL(readlink, SYS_readlinkat, AT_FDCWD, a, b, c);
FUSESCOPE_AS_CALL(readlinkat, SYS_readlinkat, a, b, c, d);
FUSESCOPE_REPLACES(__readlink_chk, diverted_readlink);
FUSESCOPE_REPLACES(__readlinkat_chk, diverted_readlinkat);
FUSESCOPE_AS_CALL(chdir, SYS_chdir, a);
FUSESCOPE_AS_CALL(inotify_add_watch, SYS_inotify_add_watch, a, b, c);
FUSESCOPE_AS_CALL(getxattr, SYS_getxattr, a, b, c, d);
FUSESCOPE_AS_CALL(lgetxattr, SYS_lgetxattr, a, b, c, d);
FUSESCOPE_AS_CALL(listxattr, SYS_listxattr, a, b, c);
FUSESCOPE_AS_CALL(llistxattr, SYS_llistxattr, a, b, c);
FUSESCOPE_AS_CALL_WITH_64(mmap, SYS_mmap, a, b, as_int(c), as_int(d), as_int(e), f);
FUSESCOPE_AS_CALL(munmap, SYS_munmap, a, b);

long diverted_syscall(long number, long a, long b, long c, long d, long e, long f) {
  return diverted(number, a, b, c, d, e, f);
}
FUSESCOPE_REPLACES(syscall, diverted_syscall);

// No process under the filter can have an effective user of its own, so AT_EACCESS changes nothing.
long diverted_faccessat(int folder, const char* path, int mode, int flags) {
  return (flags & ~AT_EACCESS) == 0 ? diverted(SYS_faccessat, folder, path, mode)
                                    : diverted(SYS_faccessat2, folder, path, mode, flags);
}
FUSESCOPE_REPLACES(faccessat, diverted_faccessat);

// The C library's own opens the file by its path, to see whether it is a link.
long diverted_fchmodat(int folder, const char* path, mode_t mode, int flags) {
  struct stat status = {};
  if (diverted(SYS_newfstatat, folder, path, &status, flags) != 0) return -1;
  return S_ISLNK(status.st_mode) ? with_errno(-EOPNOTSUPP) : diverted(SYS_fchmodat, folder, path, mode);
}
FUSESCOPE_REPLACES(fchmodat, diverted_fchmodat);
long diverted_lchmod(const char* path, mode_t mode) {
  return diverted_fchmodat(AT_FDCWD, path, mode, AT_SYMLINK_NOFOLLOW);
}
FUSESCOPE_REPLACES(lchmod, diverted_lchmod);

long diverted_shm_open(const char* name, int flags, mode_t mode) {
  return diverted(SYS_openat, AT_FDCWD, Path(kSharedMemory, "/", name), flags | O_NOFOLLOW | O_CLOEXEC, mode);
}
FUSESCOPE_REPLACES(shm_open, diverted_shm_open);

int diverted_statvfs(const char* path, struct statvfs* status) {
  Path buffer;
  path = path_for_reading(path, buffer);
  return path == nullptr ? -1 : FUSESCOPE_HIDDEN(statvfs)(path, status);
}
FUSESCOPE_REPLACES(statvfs, diverted_statvfs);
FUSESCOPE_REPLACES(statvfs64, diverted_statvfs);

long diverted_pathconf(const char* path, int name) {
  Path buffer;
  path = path_for_reading(path, buffer);
  return path == nullptr ? -1 : FUSESCOPE_HIDDEN(pathconf)(path, name);
}
FUSESCOPE_REPLACES(pathconf, diverted_pathconf);

char* diverted_getcwd(char* buffer, std::size_t size) {
  std::array<char, PATH_MAX> own;
  if (buffer != nullptr) return diverted(SYS_getcwd, buffer, size) < 0 ? nullptr : buffer;
  const long bytes = diverted(SYS_getcwd, own.data(), size > 0 ? std::min(size, own.size()) : own.size());
  if (bytes < 0) return nullptr;
  void* result = std::malloc(std::max<std::size_t>(size, bytes));
  return result == nullptr ? nullptr : static_cast<char*>(std::memcpy(result, own.data(), bytes));
}
FUSESCOPE_REPLACES(getcwd, diverted_getcwd);
FUSESCOPE_REPLACES(__getcwd_chk, diverted_getcwd);
char* diverted_get_current_dir_name() { return diverted_getcwd(nullptr, 0); }
FUSESCOPE_REPLACES(get_current_dir_name, diverted_get_current_dir_name);

char* diverted_realpath(const char* path, char* buffer) {
  Place place;
  long error = path == nullptr ? -EINVAL : resolve(AT_FDCWD, path, Follow::kAlways, place);
  struct stat status = {};
  if (error == 0) error = place.exists() ? status_of(place.for_reading(), status) : -ENOENT;
  if (with_errno(error) != 0) return nullptr;
  if (place.path.size() == 0) place.path.add("/");
  if (buffer == nullptr) return strdup(place.path.c_str());
  return static_cast<char*>(std::memcpy(buffer, place.path.c_str(), place.path.size() + 1));
}
FUSESCOPE_REPLACES(realpath, diverted_realpath);
FUSESCOPE_REPLACES(__realpath_chk, diverted_realpath);
char* diverted_canonicalize_file_name(const char* path) { return diverted_realpath(path, nullptr); }
FUSESCOPE_REPLACES(canonicalize_file_name, diverted_canonicalize_file_name);

int diverted_connect(int socket, const sockaddr* address, socklen_t size) {
  const auto* local = reinterpret_cast<const sockaddr_un*>(address);
  const long path_bytes = long{size} - long{offsetof(sockaddr_un, sun_path)};
  if (address == nullptr || path_bytes <= 0 || address->sa_family != AF_UNIX || local->sun_path[0] == 0)
    return FUSESCOPE_HIDDEN(connect)(socket, address, size);
  const Path given(std::string_view(local->sun_path, strnlen(local->sun_path, path_bytes)));
  Path buffer;
  const char* path = path_for_reading(given.c_str(), buffer);
  if (path == nullptr) return -1;
  sockaddr_un own{AF_UNIX, {}};
  if (std::strlen(path) >= sizeof own.sun_path) return FUSESCOPE_HIDDEN(connect)(socket, address, size);
  std::memcpy(own.sun_path, path, std::strlen(path));
  return FUSESCOPE_HIDDEN(connect)(socket, reinterpret_cast<const sockaddr*>(&own), sizeof own);
}
FUSESCOPE_REPLACES(connect, diverted_connect);
}

}  // namespace fusescope::divert
