#include "core/launch/divert/entries.h"

#include <unistd.h>

#include <charconv>

#include "core/launch/divert/partial.h"

namespace fusescope::divert {
namespace {

void remove_tree(Path& path) {
  if (kernel(SYS_unlinkat, AT_FDCWD, path, 0) != -EISDIR) return;
  const std::size_t size = path.size();
  for_each_real_entry(path, [&](const dirent64& entry) {
    if (!is_dot(entry.d_name)) remove_tree(path.add("/").add(entry.d_name));
    path.cut(size);
    return true;
  });
  kernel(SYS_unlinkat, AT_FDCWD, path, AT_REMOVEDIR);
}

// Entries are made aside, since other processes look at the tree without the lock.
Path fresh_draft(const Place& place) {
  Path draft = private_path(is_in_memory(place.path), "draft");
  remove_tree(draft);
  return draft;
}

void copy_attributes(const Path& path, const struct stat& status, mode_t added_mode) {
  const std::array times{status.st_atim, status.st_mtim};
  kernel(SYS_fchownat, AT_FDCWD, path, status.st_uid, status.st_gid, AT_SYMLINK_NOFOLLOW);
  if (!S_ISLNK(status.st_mode)) kernel(SYS_fchmodat, AT_FDCWD, path, (status.st_mode & 07777U) | added_mode);
  kernel(SYS_utimensat, AT_FDCWD, path, times.data(), AT_SYMLINK_NOFOLLOW);
}

long publish(const Path& draft, Place& place) {
  const Path own = scratch_path(place.path);
  if (const long error = kernel(SYS_renameat, AT_FDCWD, draft, AT_FDCWD, own)) return error;
  place.has_entry = true;
  ++shared().folder_changes;
  // A folder that the script has made hides nothing, and so has no claims.
  const long error = kernel(SYS_symlinkat, ".", AT_FDCWD, Path(parent_of(own), kClaimed, "/", name_of(own)));
  return error == -EEXIST || error == -ENOENT ? 0 : error;
}

long make_folder_entry(Place& place, const struct stat& status) {
  const Path draft = fresh_draft(place);
  for (const std::string_view part : {std::string_view(), kNotes, kClaimed}) {
    if (const long error = kernel(SYS_mkdirat, AT_FDCWD, Path(draft, part), 0700)) return error;
  }
  if (const long error = kernel(SYS_symlinkat, place.real, AT_FDCWD, Path(draft, kRealLink))) return error;
  copy_attributes(draft, status, 0700);
  place.is_own = true;
  return publish(draft, place);
}

long make_folders_own(std::string_view folder) {
  Place place;
  if (resolve(AT_FDCWD, Path(folder, "/").c_str(), Follow::kAlways, place) == 0 && place.is_own) return 0;
  for (std::size_t end = 0; end < folder.size();) {
    end = folder.find('/', end + 1);
    if (const long error = resolve(AT_FDCWD, Path(first(folder, end)).c_str(), Follow::kNever, place))
      return error;
    if (place.is_own || place.is_kept) continue;
    struct stat status = {};
    if (const long error = place.has_real ? status_of(place.real, status) : -ENOENT) return error;
    if (const long error = S_ISDIR(status.st_mode) ? make_folder_entry(place, status) : -ENOTDIR)
      return error;
  }
  return 0;
}

// So that what this process has opened for reading shows the writes that follow.
void reopen_readers(const struct stat& old, const Path& copy) {
  for_each_real_entry(Path("/proc/self/fd"), [&](const dirent64& entry) {
    int reader = -1;
    std::from_chars(entry.d_name, entry.d_name + std::strlen(entry.d_name), reader);
    struct stat status = {};
    const long flags = kernel(SYS_fcntl, reader, F_GETFL);
    if (kernel(SYS_fstat, reader, &status) != 0 || status.st_ino != old.st_ino ||
        status.st_dev != old.st_dev || (flags & (O_ACCMODE | O_PATH)) != O_RDONLY)
      return true;
    const Opened fresh(open_privately(copy, O_RDONLY));
    kernel(SYS_lseek, fresh.get(), kernel(SYS_lseek, reader, 0, SEEK_CUR), SEEK_SET);
    kernel(SYS_dup3, fresh.get(), reader,
           (kernel(SYS_fcntl, reader, F_GETFD) & FD_CLOEXEC) != 0 ? O_CLOEXEC : 0);
    return true;
  });
}

long copy_file(const Place& place, const struct stat& status, const Path& draft, bool keeps_data) {
  const Opened copy(open_privately(draft, O_RDWR | O_CREAT | O_EXCL));
  if (copy.failed() || !keeps_data) return std::min(copy.get(), 0L);
  if (status.st_size > kMostBytesCopiedWhole) {
    const long error = make_partial_copy(place.real, status.st_size, draft, is_in_memory(place.path));
    if (error != -ENFILE) return error;
  }
  const Opened source(open_privately(place.real, O_RDONLY));
  return source.failed() ? source.get() : copy_bytes(source.get(), copy.get(), 0, status.st_size);
}

}  // namespace

long prepare_folder_of(const Place& place) {
  if (const long error = make_folders_own(parent_of(place.path))) return error;
  Path real;
  if (real.read_link(Path(scratch_path(parent_of(place.path)), kRealLink).c_str()) < 0) return 0;
  const long error = kernel(SYS_faccessat, AT_FDCWD, real, W_OK | X_OK);
  return error == -ENOENT ? 0 : error;
}

long prepare_entry(Place& place) {
  if (place.has_entry || !place.has_real) return 0;
  struct stat status = {};
  if (const long error = status_of(place.real, status)) return error;
  if (const long error = make_folders_own(parent_of(place.path))) return error;
  if (S_ISDIR(status.st_mode)) return make_folder_entry(place, status);
  const Path draft = fresh_draft(place);
  if (const long error = kernel(SYS_symlinkat, Path(kStandIn, place.real), AT_FDCWD, draft)) return error;
  return publish(draft, place);
}

long make_own(Place& place, bool keeps_data) {
  if (place.is_own) return 0;
  struct stat status = {};
  if (const long error = place.has_real ? status_of(place.real, status) : -ENOENT) return error;
  if (S_ISDIR(status.st_mode)) return prepare_entry(place);
  if (const long error = make_folders_own(parent_of(place.path))) return error;
  const Path draft = fresh_draft(place);
  long error = 0;
  if (S_ISREG(status.st_mode)) {
    error = copy_file(place, status, draft, keeps_data);
  } else if (Path target; target.read_link(place.real.c_str()) > 0) {
    error = kernel(SYS_symlinkat, target, AT_FDCWD, draft);
  } else {
    error = kernel(SYS_mknodat, AT_FDCWD, draft, status.st_mode, status.st_rdev);
  }
  if (error != 0) return error;
  // The copy of another user's file is ours, so its owner's bits have to allow what the real file did.
  const bool may_write = kernel(SYS_faccessat, AT_FDCWD, place.real, W_OK) == 0;
  copy_attributes(draft, status, may_write && status.st_uid != geteuid() && geteuid() != 0 ? 0600 : 0);
  if ((error = publish(draft, place)) != 0) return error;
  place.is_own = true;
  place.has_real = false;
  if (S_ISREG(status.st_mode) && status.st_nlink == 1) reopen_readers(status, place.current());
  return 0;
}

long prepare_removal_of_folder(const Place& place) {
  if (!place.is_own || !place.has_real) return 0;
  bool is_empty = true;
  const long error =
      for_each_entry(place, [&](const dirent64& entry) { return is_empty = is_dot(entry.d_name); });
  if (error != 0 && error != -ENOENT) return error;
  if (!is_empty) return -ENOTEMPTY;
  kernel(SYS_unlinkat, AT_FDCWD, Path(place.current(), kRealLink), 0);
  Path notes(place.current(), kNotes);
  remove_tree(notes);
  return 0;
}

long copy_bytes(long from, long to, long offset, long count) {
  kernel(SYS_lseek, to, offset, SEEK_SET);
  for (const long end = offset + count; offset < end;) {
    const long copied = kernel(SYS_sendfile, to, from, &offset, end - offset);
    if (copied <= 0 && copied != -EINTR) return copied;
  }
  return 0;
}

}  // namespace fusescope::divert
