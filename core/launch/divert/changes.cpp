#include "core/launch/divert/changes.h"

#include <sys/statfs.h>
#include <sys/un.h>
#include <unistd.h>

#include <cstdio>

#include "core/launch/divert/entries.h"
#include "core/launch/divert/kept.h"
#include "core/launch/divert/partial.h"

namespace fusescope::divert {
namespace {

// For a call that makes, removes or renames it.
Path entry_path(const Place& place) {
  Path path = place.is_kept ? place.real : scratch_path(place.path);
  if (place.ends_in_slash) path.add("/");
  return path;
}

// The script has made the folders above a kept place only in the scratch tree.
void make_folders_above(const Place& place) {
  if (place.exists() || !is_kept_root(place.path)) return;
  const std::string_view folder = parent_of(place.path);
  for (std::size_t end = 0; end < folder.size();)
    kernel(SYS_mkdirat, AT_FDCWD, Path(first(folder, end = folder.find('/', end + 1))), 0777);
}

// Calls `change` with the place. A kept one is changed without the lock, since its disk may be slow.
template <typename Change>
long at_place(Name name, Follow follow, const Change& change) {
  Place place;
  if (const long error = resolve(name.folder, name.path, follow, place)) return error;
  if (place.is_kept) return change(place);
  const TreeLock lock;
  if (const long error = resolve(name.folder, name.path, follow, place)) return error;
  return noting_full_disk(change(place), is_in_memory(place.path));
}

// The C library's own writes fail unseen, and a script then often removes what it could not finish.
void note_if_full() {
  struct statfs disk = {};
  if (kernel(SYS_statfs, shared().files.data(), &disk) == 0 && disk.f_blocks > 0 &&
      disk.f_bavail * disk.f_bsize < kLeastFreeBytes)
    shared().is_disk_full = true;
}

long prepare_new(const Place& place) {
  if (place.is_kept) make_folders_above(place);
  return place.is_kept ? 0 : prepare_folder_of(place);
}

long prepare_old(Place& place) {
  if (place.is_kept) return 0;
  if (const long error = prepare_folder_of(place)) return error;
  return prepare_entry(place);
}

mode_t type_of(const Place& place) {
  struct stat status = {};
  return place.exists() && status_of(place.current(), status) == 0 ? status.st_mode & S_IFMT : 0;
}

long prepare_existing(Place& place, long& flags) {
  const bool writes = (flags & O_ACCMODE) != O_RDONLY || (flags & O_TRUNC) != 0;
  if ((flags & O_CREAT) != 0 && (flags & O_EXCL) != 0) return -EEXIST;
  const mode_t type = type_of(place);
  if ((flags & O_TMPFILE) == O_TMPFILE) return type == S_IFDIR ? make_own(place) : -ENOTDIR;
  if (type == S_IFDIR) return -EISDIR;
  if (type == 0) return -ENOENT;
  flags &= ~O_CREAT;
  if (type != S_IFREG || !writes) return 0;
  if (place.ends_in_slash) return -ENOTDIR;
  if (const long error = kernel(SYS_faccessat, AT_FDCWD, place.current(), W_OK)) return error;
  const bool truncates = (flags & O_TRUNC) != 0;
  if (place.is_own && truncates) return forget_real_data(place.current(), 0);
  return make_own(place, !truncates);
}

// Between a kept place and the scratch tree, which may be on different disks although the real folders are
// not.
long move_by_copy(const Path& from, const Path& to, bool keeps_source) {
  const Opened source(open_privately(from, O_RDONLY | O_NOFOLLOW | O_NONBLOCK));
  struct stat status = {};
  if (kernel(SYS_fstat, source.get(), &status) != 0 || !S_ISREG(status.st_mode)) return -EXDEV;
  const Path draft(parent_of(to), "/.fusescope-", kernel(SYS_gettid), ".part");
  const Opened copy(
      open_privately(draft, O_WRONLY | O_CREAT | O_EXCL, static_cast<int>(status.st_mode & 0777U)));
  long error = copy.failed() ? copy.get() : copy_bytes(source.get(), copy.get(), 0, status.st_size);
  if (error == 0) error = kernel(SYS_renameat, AT_FDCWD, draft, AT_FDCWD, to);
  if (error != 0 || !keeps_source) kernel(SYS_unlinkat, AT_FDCWD, error != 0 ? draft : from, 0);
  return error;
}

// What leaves the scratch tree must hold all of its data. The caller of a folder's rename copies it on EXDEV.
long make_whole(Place& place) {
  if (type_of(place) == S_IFDIR) return -EXDEV;
  if (const long error = make_own(place)) return error;
  return complete_copy(place.current());
}

long check_rename(const Place& from, const Place& to, long flags) {
  const bool is_folder = type_of(from) == S_IFDIR;
  if (from.ends_in_dot || to.ends_in_dot) return -EBUSY;
  if (!from.exists()) return -ENOENT;
  if ((flags & RENAME_NOREPLACE) != 0 && to.exists()) return -EEXIST;
  if ((flags & RENAME_EXCHANGE) != 0)
    return is_folder || type_of(to) == S_IFDIR || from.is_kept != to.is_kept ? -EINVAL : 0;
  if (is_within(parent_of(to.path), from.path)) return -EINVAL;
  if (is_within(parent_of(from.path), to.path)) return -ENOTEMPTY;
  if (!is_folder && (from.ends_in_slash || to.ends_in_slash)) return -ENOTDIR;
  if (to.exists() && is_folder != (type_of(to) == S_IFDIR)) return is_folder ? -ENOTDIR : -EISDIR;
  return 0;
}

long rename_places(Place& from, Place& to, long flags) {
  if (const long error = check_rename(from, to, flags)) return error;
  if (from.path.view() == to.path.view()) return 0;
  // What is open keeps its real path. A file's matters little, so folders get most of the room.
  const bool is_noted = type_of(from) == S_IFDIR
                            ? from.has_real || shared().moves_bytes > 0
                            : from.has_real && shared().moves_bytes < shared().moves.size() / 8;
  if (const long error = prepare_old(from)) return error;
  if (const long error = to.exists() ? prepare_old(to) : prepare_new(to)) return error;
  if (const long error = to.is_kept && !from.is_kept ? make_whole(from) : 0) return error;
  if (const long error = prepare_removal_of_folder(to)) return error;
  const long error = kernel(SYS_renameat2, AT_FDCWD, entry_path(from), AT_FDCWD, entry_path(to), flags);
  ++shared().folder_changes;
  if (error == -EXDEV && from.is_kept != to.is_kept)
    return move_by_copy(entry_path(from), entry_path(to), false);
  if (error == 0 && is_noted && !from.is_kept && !note_move(from.path, to.path)) return -ENOSPC;
  return error;
}

long link_places(Place& from, Place& to, long flags) {
  if (to.exists()) return -EEXIST;
  if (to.ends_in_slash) return -ENOENT;
  if (const long error = prepare_new(to)) return error;
  if (type_of(from) == S_IFDIR) return -EPERM;
  if (const long error = from.is_kept ? 0 : to.is_kept ? make_whole(from) : make_own(from)) return error;
  const long error = kernel(SYS_linkat, AT_FDCWD, from.current(), AT_FDCWD, entry_path(to), flags);
  return error == -EXDEV && from.is_kept != to.is_kept ? move_by_copy(from.current(), entry_path(to), true)
                                                       : error;
}

long at_places(Name from, Follow follow, Name to, long flags, long (*change)(Place&, Place&, long)) {
  const TreeLock lock;
  Place source;
  Place target;
  if (const long error = resolve(from.folder, from.path, follow, source)) return error;
  // A link's source is looked up whole before its target, and a rename's only as far as its folder.
  if (follow != Follow::kNever && !source.exists()) return -ENOENT;
  if (follow != Follow::kNever && source.ends_in_slash && type_of(source) != S_IFDIR) return -ENOTDIR;
  if (const long error = resolve(to.folder, to.path, Follow::kNever, target)) return error;
  const long result = change(source, target, flags);
  return target.is_kept ? result : noting_full_disk(result, is_in_memory(target.path));
}

}  // namespace

long prepare_open(Name name, long& flags, Path& path) {
  const bool creates = (flags & O_CREAT) != 0;
  const bool names_new = creates && name.path != nullptr &&
                         ((flags & O_EXCL) != 0 || std::string_view(name.path).ends_with('/'));
  const Follow follow = (flags & O_NOFOLLOW) != 0 ? Follow::kOnlyWithSlash : Follow::kAlways;
  return at_place(name, names_new ? Follow::kNever : follow, [&](Place& place) {
    if (creates && place.ends_in_slash) return -long{EISDIR};
    const bool is_new = place.is_kept || !place.exists();
    const long error = !is_new ? prepare_existing(place, flags) : creates ? prepare_new(place) : 0;
    path = is_new ? entry_path(place) : place.current();
    return error;
  });
}

long open_file(Name name, long flags, long mode) {
  Path path;
  if (const long error = prepare_open(name, flags, path)) return error;
  const long result = kernel(SYS_openat, AT_FDCWD, path, flags, mode);
  return is_within(path, shared().files.data()) ? noting_full_disk(result, false) : result;
}

long make_entry(Name name, Maker make, const Arguments& details) {
  return at_place(name, Follow::kNever, [&](Place& place) {
    const long error = place.exists() ? -EEXIST : prepare_new(place);
    return error != 0 ? error : make(entry_path(place), details);
  });
}

long remove_entry(Name name, long flags) {
  return at_place(name, Follow::kNever, [&](Place& place) -> long {
    if (!place.exists()) return -ENOENT;
    if (place.ends_in_dot) return (flags & AT_REMOVEDIR) != 0 ? -EINVAL : -EISDIR;
    if (!place.is_kept) note_if_full();
    if (const long error = prepare_old(place)) return error;
    if (const long error = (flags & AT_REMOVEDIR) != 0 ? prepare_removal_of_folder(place) : 0) return error;
    return kernel(SYS_unlinkat, AT_FDCWD, entry_path(place), flags);
  });
}

long rename_entry(Name from, Name to, long flags) {
  return at_places(from, Follow::kNever, to, flags, rename_places);
}

long link_entry(Name from, Name to, long flags) {
  if ((flags & AT_EMPTY_PATH) != 0 && from.path != nullptr && *from.path == 0) {
    return link_entry({AT_FDCWD, Path("/proc/self/fd/", static_cast<int>(from.folder)).c_str()}, to,
                      AT_SYMLINK_FOLLOW);
  }
  return at_places(from, (flags & AT_SYMLINK_FOLLOW) != 0 ? Follow::kAlways : Follow::kOnlyWithSlash, to,
                   flags, link_places);
}

long truncate_file(const char* path, long bytes) {
  const Opened file(
      open_file({AT_FDCWD, path}, O_WRONLY | O_CLOEXEC | O_NONBLOCK | (bytes == 0 ? O_TRUNC : 0), 0));
  return file.failed() ? file.get() : truncate_open_file(file.get(), bytes);
}

long prepare_attributes(Name name, Follow follow, Path& path) {
  return at_place(name, follow, [&](Place& place) {
    const long error = place.is_kept ? 0 : make_own(place);
    path = entry_path(place);
    return error;
  });
}

// A socket's path may have 107 bytes, which one in the scratch tree often exceeds. So it gets a stand-in.
long bind_socket(long socket, const sockaddr* address, long size) {
  const auto* local = reinterpret_cast<const sockaddr_un*>(address);
  const long path_bytes = static_cast<socklen_t>(size) - long{offsetof(sockaddr_un, sun_path)};
  if (address == nullptr || path_bytes <= 0 || address->sa_family != AF_UNIX || local->sun_path[0] == 0)
    return kernel(SYS_bind, socket, address, size);
  const Path path(std::string_view(local->sun_path, strnlen(local->sun_path, path_bytes)));
  return at_place({AT_FDCWD, path.c_str()}, Follow::kNever, [&](Place& place) -> long {
    if (const long error = place.exists() ? -EADDRINUSE : prepare_new(place)) return error;
    const std::string_view home =
        parent_of((shared().memory[0] != 0 ? shared().memory : shared().files).data());
    const Path real = place.is_kept ? place.real : Path(home, "/socket-", ++shared().sockets);
    sockaddr_un own{AF_UNIX, {}};
    if (real.size() >= sizeof own.sun_path) return -ENAMETOOLONG;
    std::ranges::copy(real.view(), own.sun_path);
    const long error = kernel(SYS_bind, socket, &own, sizeof own);
    return error != 0 || place.is_kept
               ? error
               : kernel(SYS_symlinkat, Path(kStandIn, real), AT_FDCWD, entry_path(place));
  });
}

}  // namespace fusescope::divert
