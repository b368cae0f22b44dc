#pragma once

#include <sys/types.h>

#include <string>

// Both return once the processes are dead. A linker gets a moment to finish, since Inductor's cache would
// take half a library for a whole one from then on.
namespace fusescope {

void kill_process_group(pid_t group);

// Every other process that was started with this entry, NAME=VALUE, in its environment. This reaches those
// that have left their group, as torchrun's ranks do.
void kill_processes_with(const std::string& variable);

}  // namespace fusescope
