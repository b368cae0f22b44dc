// The C library's functions that start or load a program. core/launch/inherit sends the others of their
// family through these.

#include <spawn.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdlib>

#include "core/launch/divert/changes.h"
#include "core/launch/divert/exports.h"
#include "core/launch/divert/filter.h"
#include "core/launch/divert/partial.h"
#include "core/launch/divert/programs.h"

namespace fusescope::divert {
namespace {

void note_program(Text& note, std::string_view program) {
  *std::ranges::copy(first(program, note.size() - 1), note.data()).out = 0;
}

// Returns 0 or -errno.
long find_program(const char* name, bool searches, Path& found, bool& is_static) {
  long error = -ENOENT;
  const auto accepts = [&](const Path& candidate) {
    Path buffer;
    const char* path = path_for_reading(candidate.c_str(), buffer);
    struct stat status = {};
    if (path == nullptr || kernel(SYS_newfstatat, AT_FDCWD, path, &status, 0) != 0) return false;
    error = S_ISREG(status.st_mode) ? kernel(SYS_faccessat, AT_FDCWD, path, X_OK) : -EACCES;
    found.set(path);
    return error == 0;
  };
  if (!(searches ? search_for_program(name, std::getenv("PATH"), accepts) : accepts(Path(name))))
    return error;
  if (hands_work_to_others(name)) {
    note_program(shared().refused_program, name_of(name));
    return -EPERM;
  }
  if ((is_static = is_statically_linked(found))) note_program(shared().static_program, name);
  return complete_copy(found);
}

long find_program_to_become(const char* name, bool searches, Path& found) {
  bool is_static = false;
  const long error = find_program(name, searches, found, is_static);
  if (is_static) shared().static_process = getpid();
  return error;
}

pid_t noting_end(pid_t child, int own_status, int* status) {
  if (child <= 0) return child;
  // Go catches the signal, and exits with 2.
  if ((WIFSIGNALED(own_status) && WTERMSIG(own_status) == SIGSYS) ||
      (child == shared().static_process && WIFEXITED(own_status) && WEXITSTATUS(own_status) == 2))
    shared().was_program_stopped = true;
  if (status != nullptr) *status = own_status;
  return child;
}

[[gnu::noinline]] const char* library_to_load(const char* name) {
  static thread_local std::array<char, PATH_MAX + 1> kept;
  Path buffer;
  if (name == nullptr || std::strchr(name, '/') == nullptr ||
      path_for_reading(name, buffer) != buffer.c_str() || complete_copy(buffer) != 0)
    return name;
  return static_cast<const char*>(std::memcpy(kept.data(), buffer.c_str(), buffer.size() + 1));
}

using Words = char* const*;

int spawn(pid_t* child, const char* name, bool searches, const posix_spawn_file_actions_t* actions,
          const posix_spawnattr_t* attributes, Words arguments, Words environment) {
  Path program;
  bool is_static = false;
  const long error = find_program(name, searches, program, is_static);
  // An action may change the folder that a relative path starts from.
  if (error == -ENOENT && name[0] != '/' && std::strchr(name, '/') != nullptr) {
    program.set(name);
  } else if (error != 0) {
    return static_cast<int>(-error);
  }
  const int result =
      FUSESCOPE_HIDDEN(posix_spawn)(child, program.c_str(), actions, attributes, arguments, environment);
  if (result == 0 && is_static && child != nullptr) shared().static_process = *child;
  return result;
}

}  // namespace

extern "C" {

long diverted_execve(const char* name, Words arguments, Words environment) {
  Path program;
  const long error = find_program_to_become(name, false, program);
  return with_errno(error != 0 ? error : kernel(SYS_execve, program, arguments, environment));
}
FUSESCOPE_REPLACES(execve, diverted_execve);

long diverted_execvpe(const char* name, Words arguments, Words environment) {
  Path program;
  if (with_errno(find_program_to_become(name, true, program)) != 0) return -1;
  return FUSESCOPE_HIDDEN(execvpe)(program.c_str(), arguments, environment);
}
FUSESCOPE_REPLACES(execvpe, diverted_execvpe);

int diverted_posix_spawn(pid_t* child, const char* name, const posix_spawn_file_actions_t* actions,
                         const posix_spawnattr_t* attributes, Words arguments, Words environment) {
  return spawn(child, name, false, actions, attributes, arguments, environment);
}
FUSESCOPE_REPLACES(posix_spawn, diverted_posix_spawn);

int diverted_posix_spawnp(pid_t* child, const char* name, const posix_spawn_file_actions_t* actions,
                          const posix_spawnattr_t* attributes, Words arguments, Words environment) {
  return spawn(child, name, true, actions, attributes, arguments, environment);
}
FUSESCOPE_REPLACES(posix_spawnp, diverted_posix_spawnp);

// The child makes these opens with no signal handler, so they have to pass the filter.
int diverted_addopen(posix_spawn_file_actions_t* actions, int file, const char* path, int flags,
                     mode_t mode) {
  Path own;
  long own_flags = flags;
  if ((flags & kChangingOpenFlags) == 0) {
    if ((path = path_for_reading(path, own)) == nullptr) return errno;
    return FUSESCOPE_HIDDEN(posix_spawn_file_actions_addopen)(actions, file, path, flags, mode);
  }
  if (const long error = prepare_open({AT_FDCWD, path}, own_flags, own)) return static_cast<int>(-error);
  if ((own_flags & O_CREAT) == 0 && !exists(own)) return ENOENT;
  // The C library passes the mode on only with O_CREAT.
  return FUSESCOPE_HIDDEN(posix_spawn_file_actions_addopen)(
      actions, file, own.c_str(), static_cast<int>(own_flags | O_CREAT), (mode & 07777U) | kDivertedMode);
}
FUSESCOPE_REPLACES(posix_spawn_file_actions_addopen, diverted_addopen);

int diverted_addchdir(posix_spawn_file_actions_t* actions, const char* path) {
  Path buffer;
  if ((path = path_for_reading(path, buffer)) == nullptr) return errno;
  return FUSESCOPE_HIDDEN(posix_spawn_file_actions_addchdir_np)(actions, path);
}
FUSESCOPE_REPLACES(posix_spawn_file_actions_addchdir_np, diverted_addchdir);

// This has to end in a jump, since the loader takes its search path from whoever has called it.
void* diverted_dlopen(const char* name, int flags) {
  return FUSESCOPE_HIDDEN(dlopen)(library_to_load(name), flags);
}
FUSESCOPE_REPLACES(dlopen, diverted_dlopen);

pid_t diverted_wait4(pid_t wanted, int* status, int options, rusage* usage) {
  int own = 0;
  const pid_t child = FUSESCOPE_HIDDEN(wait4)(wanted, &own, options, usage);
  return noting_end(child, own, status);
}
FUSESCOPE_REPLACES(wait4, diverted_wait4);
pid_t diverted_wait3(int* status, int options, rusage* usage) {
  return diverted_wait4(-1, status, options, usage);
}
FUSESCOPE_REPLACES(wait3, diverted_wait3);
pid_t diverted_waitpid(pid_t wanted, int* status, int options) {
  return diverted_wait4(wanted, status, options, nullptr);
}
FUSESCOPE_REPLACES(waitpid, diverted_waitpid);
}

}  // namespace fusescope::divert
