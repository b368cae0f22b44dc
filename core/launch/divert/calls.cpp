#include "core/launch/divert/calls.h"

#include <linux/falloc.h>

#include "core/launch/divert/changes.h"
#include "core/launch/divert/filter.h"
#include "core/launch/divert/mappings.h"

namespace fusescope::divert {
namespace {

constexpr int kNone = -1;

// Where a call about one file has its arguments.
struct FileCall {
  long number;
  bool changes;
  int folder;  // Without a path, this is the file itself.
  int path;
  int flags = kNone;
  Follow follow = Follow::kAlways;
};

constexpr Follow kOnLink = Follow::kOnlyWithSlash;
constexpr std::array kFileCalls{
#ifdef __x86_64__
    FileCall{SYS_access, false, kNone, 0},
    FileCall{SYS_chmod, true, kNone, 0},
    FileCall{SYS_chown, true, kNone, 0},
    FileCall{SYS_lchown, true, kNone, 0, kNone, kOnLink},
    FileCall{SYS_utime, true, kNone, 0},
    FileCall{SYS_utimes, true, kNone, 0},
    FileCall{SYS_futimesat, true, 0, 1},
#endif
    FileCall{SYS_newfstatat, false, 0, 1, 3},
    FileCall{SYS_statx, false, 0, 1, 2},
    FileCall{SYS_faccessat, false, 0, 1},
    FileCall{SYS_faccessat2, false, 0, 1, 3},
    FileCall{SYS_readlinkat, false, 0, 1, kNone, kOnLink},
    FileCall{SYS_chdir, false, kNone, 0},
    FileCall{SYS_statfs, false, kNone, 0},
    FileCall{SYS_inotify_add_watch, false, kNone, 1},
    FileCall{SYS_getxattr, false, kNone, 0},
    FileCall{SYS_lgetxattr, false, kNone, 0, kNone, kOnLink},
    FileCall{SYS_listxattr, false, kNone, 0},
    FileCall{SYS_llistxattr, false, kNone, 0, kNone, kOnLink},
    FileCall{SYS_fchmod, true, 0, kNone},
    FileCall{SYS_fchmodat, true, 0, 1},
    FileCall{SYS_fchown, true, 0, kNone},
    FileCall{SYS_fchownat, true, 0, 1, 4},
    FileCall{SYS_utimensat, true, 0, 1, 3},
    FileCall{SYS_setxattr, true, kNone, 0},
    FileCall{SYS_lsetxattr, true, kNone, 0, kNone, kOnLink},
    FileCall{SYS_fsetxattr, true, 0, kNone},
    FileCall{SYS_removexattr, true, kNone, 0},
    FileCall{SYS_lremovexattr, true, kNone, 0, kNone, kOnLink},
    FileCall{SYS_fremovexattr, true, 0, kNone}};

Name name_at(long folder, long path) { return {folder, pointer<const char>(path)}; }

// A folder keeps its real identity, but has the mode and times that the script has given it.
void show_own_attributes(long number, const Arguments& arguments, const Path& own_folder) {
  struct stat own = {};
  if (status_of(own_folder, own) != 0) return;
  if (number == SYS_newfstatat) {
    struct stat& status = *pointer<struct stat>(arguments[2]);
    status.st_mode = own.st_mode;
    status.st_nlink = 1;
    status.st_atim = own.st_atim;
    status.st_mtim = own.st_mtim;
  } else if (number == SYS_statx) {
    struct statx& status = *pointer<struct statx>(arguments[4]);
    status.stx_mode = own.st_mode;
    status.stx_nlink = 1;
    status.stx_mtime = {own.st_mtim.tv_sec, static_cast<std::uint32_t>(own.st_mtim.tv_nsec)};
  }
}

// Links in /proc name open files by where they really are.
long read_link_in_proc(const Path& link, const Arguments& arguments) {
  Path target;
  if (const long size = target.read_link(link.c_str()); size < 0) return size;
  as_script_sees(target);
  const std::string_view text = first(target.size() > 0 ? target.view() : "/", arguments[3]);
  std::ranges::copy(text, pointer<char>(arguments[2]));
  return std::ssize(text);
}

long read_at(const FileCall& call, Arguments arguments, Name name, Follow follow) {
  Place place;
  const long error = resolve(name.folder, name.path, follow, place);
  if (error == 0 && call.number == SYS_readlinkat && is_within(place.path, "/proc"))
    return read_link_in_proc(place.real, arguments);
  if (!place.is_diverted) return call_past_filter(call.number, arguments);
  if (error != 0 || !place.exists()) return error != 0 ? error : -ENOENT;
  const Path path = call.number == SYS_inotify_add_watch ? place.current() : place.for_reading();
  arguments[call.path] = word(path);
  const long result = call_past_filter(call.number, arguments);
  if (result == 0 && place.is_own && place.has_real)
    show_own_attributes(call.number, arguments, place.current());
  return result;
}

bool still_has_name(int file, const Path& link) {
  struct stat opened = {};
  struct stat named = {};
  return kernel(SYS_newfstatat, file, "", &opened, AT_EMPTY_PATH) == 0 &&
         divert_call(SYS_newfstatat, {AT_FDCWD, word(link), word(&named)}) == 0 &&
         (S_ISDIR(opened.st_mode) || opened.st_nlink > 1 || opened.st_ino == named.st_ino);
}

// A file that is open only for reading may be the real one.
long change_open_file(const FileCall& call, Arguments arguments) {
  const int file = static_cast<int>(arguments[0]);
  const long access = file == AT_FDCWD ? O_RDONLY : kernel(SYS_fcntl, file, F_GETFL);
  if (access < 0 || (access & O_ACCMODE) != O_RDONLY) return call_past_filter(call.number, arguments);
  Path path;
  const Path link = file == AT_FDCWD ? Path(".") : Path("/proc/self/fd/", file);
  if (!still_has_name(file, link)) return 0;
  if (const long error = prepare_attributes({AT_FDCWD, link.c_str()}, Follow::kAlways, path)) return error;
  if (is_within(path, "/proc")) return call_past_filter(call.number, arguments);
  const Opened own(open_privately(path, O_RDONLY | O_NONBLOCK));
  arguments[0] = own.get();
  return own.failed() ? own.get() : call_past_filter(call.number, arguments);
}

long call_on_file(const FileCall& call, Arguments arguments) {
  const long flags = call.flags == kNone ? 0 : arguments[call.flags];
  const Name name = name_at(call.folder == kNone ? AT_FDCWD : arguments[call.folder],
                            call.path == kNone ? 0 : arguments[call.path]);
  const Follow follow = (flags & AT_SYMLINK_NOFOLLOW) != 0 ? kOnLink : call.follow;
  if (call.folder != kNone && (name.path == nullptr || (*name.path == 0 && (flags & AT_EMPTY_PATH) != 0)))
    return call.changes ? change_open_file(call, arguments) : call_past_filter(call.number, arguments);
  if (!call.changes) return read_at(call, arguments, name, follow);
  Path path;
  if (const long error = prepare_attributes(name, follow, path)) return error;
  arguments[call.path] = word(path);
  return call_past_filter(call.number, arguments);
}

long open_anyhow(const Arguments& arguments) {
  const long flags = arguments[2];
  const Name name = name_at(arguments[0], arguments[1]);
  const long file = (flags & kChangingOpenFlags) != 0 && (flags & O_PATH) == 0
                        ? open_file(name, flags, arguments[3])
                        : read_at({SYS_openat, false, 0, 1}, arguments, name,
                                  (flags & O_NOFOLLOW) != 0 ? kOnLink : Follow::kAlways);
  // Such files are read asynchronously, past the C library.
  if (const Partial partial = (flags & O_DIRECT) != 0 ? Partial::of(file) : Partial()) {
    if (const long error = partial.fill_all()) return kernel(SYS_close, file), error;
  }
  return file;
}

long allocate(const Arguments& arguments) {
  const long mode = arguments[1] & ~FALLOC_FL_KEEP_SIZE;
  if (const Partial partial = mode != 0 ? Partial::of(arguments[0]) : Partial()) {
    const bool shifts = (mode & (FALLOC_FL_COLLAPSE_RANGE | FALLOC_FL_INSERT_RANGE)) != 0;
    if (const long error = shifts ? partial.fill_all() : partial.fill(arguments[2], arguments[3]))
      return error;
  }
  return call_past_filter(SYS_fallocate, arguments);
}

long working_folder(char* buffer, std::size_t size) {
  Path folder;
  if (const long error = folder.read_working_folder(); error < 0) return error;
  as_script_sees(folder);
  if (folder.size() == 0) folder.add("/");
  if (folder.size() >= size) return -ERANGE;
  std::memcpy(buffer, folder.c_str(), folder.size() + 1);
  return static_cast<long>(folder.size()) + 1;
}

long make_folder(const Path& path, const Arguments& given) {
  return kernel(SYS_mkdirat, AT_FDCWD, path, given[2]);
}

long make_node(const Path& path, const Arguments& given) {
  return kernel(SYS_mknodat, AT_FDCWD, path, given[2], given[3]);
}

long make_link(const Path& path, const Arguments& given) {
  return kernel(SYS_symlinkat, given[0], AT_FDCWD, path);
}

}  // namespace

long divert_call(long number, const Arguments& arguments) {
  const auto [a, b, c, d, e, f] = arguments;
  // clang-format off
  switch (number) {
#ifdef __x86_64__
    case SYS_open: return divert_call(SYS_openat, {AT_FDCWD, a, b, c});
    case SYS_creat: return divert_call(SYS_openat, {AT_FDCWD, a, O_WRONLY | O_CREAT | O_TRUNC, b});
    case SYS_stat: return divert_call(SYS_newfstatat, {AT_FDCWD, a, b});
    case SYS_lstat: return divert_call(SYS_newfstatat, {AT_FDCWD, a, b, AT_SYMLINK_NOFOLLOW});
    case SYS_readlink: return divert_call(SYS_readlinkat, {AT_FDCWD, a, b, c});
    case SYS_mkdir: return divert_call(SYS_mkdirat, {AT_FDCWD, a, b});
    case SYS_mknod: return divert_call(SYS_mknodat, {AT_FDCWD, a, b, c});
    case SYS_symlink: return divert_call(SYS_symlinkat, {a, AT_FDCWD, b});
    case SYS_rmdir: return remove_entry(name_at(AT_FDCWD, a), AT_REMOVEDIR);
    case SYS_unlink: return remove_entry(name_at(AT_FDCWD, a), 0);
    case SYS_rename: return rename_entry(name_at(AT_FDCWD, a), name_at(AT_FDCWD, b), 0);
    case SYS_link: return link_entry(name_at(AT_FDCWD, a), name_at(AT_FDCWD, b), 0);
#endif
    case SYS_openat: return open_anyhow(arguments);
    case SYS_mkdirat: return make_entry(name_at(a, b), make_folder, arguments);
    case SYS_mknodat: return make_entry(name_at(a, b), make_node, arguments);
    case SYS_symlinkat: return make_entry(name_at(b, c), make_link, arguments);
    case SYS_unlinkat: return remove_entry(name_at(a, b), c);
    case SYS_renameat: return rename_entry(name_at(a, b), name_at(c, d), 0);
    case SYS_renameat2: return rename_entry(name_at(a, b), name_at(c, d), e);
    case SYS_linkat: return link_entry(name_at(a, b), name_at(c, d), e);
    case SYS_truncate: return truncate_file(pointer<const char>(a), b);
    case SYS_ftruncate: return truncate_open_file(a, b);
    case SYS_fallocate: return allocate(arguments);
    case SYS_bind: return bind_socket(a, pointer<const sockaddr>(b), c);
    case SYS_getcwd: return working_folder(pointer<char>(a), b);
    case SYS_mmap: return map_memory(arguments);
    case SYS_munmap: return unmap_memory(a, b);
    default: break;
  }
  // clang-format on
  const auto* call = std::ranges::find(kFileCalls, number, &FileCall::number);
  return call != kFileCalls.end() ? call_on_file(*call, arguments) : call_plainly(number, arguments);
}

}  // namespace fusescope::divert
