#pragma once

#include <sys/types.h>

#include <string>
#include <vector>

namespace fusescope {

// Every other process that has one of these marks, and all that descend from those.
struct KillTargets {
  pid_t group = 0;
  // An entry, NAME=VALUE, of the environment that it was started with. This reaches those that have left
  // their group and their parent.
  std::string variable;
};

// Freezes them all before it kills any, so that none sees another die and takes that for its cue to save.
// Returns once they are dead. A linker gets a moment to finish, since Inductor's cache would take half a
// library for a whole one from then on.
void kill_processes(const KillTargets& targets);

[[nodiscard]] std::vector<pid_t> find_processes(const KillTargets& targets);

[[nodiscard]] bool is_alive(pid_t pid);

}  // namespace fusescope
