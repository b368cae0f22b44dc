#pragma once

#include <string_view>

#include "core/launch/divert/path.h"
#include "core/launch/divert/state.h"

// This process's hold on the scratch tree.
namespace fusescope::divert {

// Ends the process if the tree is out of reach, as it is on another machine.
void attach_to_scratch(char** environment);

[[nodiscard]] SharedState& shared();

[[nodiscard]] const char* variable_in(char** environment, std::string_view name);

[[nodiscard]] bool is_in_memory(std::string_view path);

// Where the scratch tree has what the script knows as `path`.
[[nodiscard]] Path scratch_path(std::string_view path);

// A file of the library's own, on the same file system as scratch_path(path).
[[nodiscard]] Path private_path(bool in_memory, std::string_view name);

// Turns a path that the kernel has given into the one by which the script knows that file now.
void as_script_sees(Path& path);

// Needs the lock. Returns false if there is no room to remember it.
[[nodiscard]] bool note_move(std::string_view from, std::string_view to);

// Tells the launcher if `result` says that the scratch disk is full. Returns it.
long noting_full_disk(long result, bool in_memory);

// Excludes the other threads and processes. A holder may be killed.
class TreeLock {
 public:
  TreeLock();
  ~TreeLock();
  TreeLock(const TreeLock&) = delete;
  TreeLock& operator=(const TreeLock&) = delete;
};

}  // namespace fusescope::divert
