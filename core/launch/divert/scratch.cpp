#include "core/launch/divert/scratch.h"

#include <sys/mman.h>
#include <unistd.h>

namespace fusescope::divert {
namespace {

SharedState* state = nullptr;

bool replace_start(Path& path, std::string_view start, std::string_view replacement) {
  if (start.empty() || !is_within(path, start)) return false;
  path = Path(replacement, after(path, start.size()));
  return true;
}

}  // namespace

void attach_to_scratch(char** environment) {
  const char* name = variable_in(environment, kStateVariable);
  const Opened file(open_privately(Path(name != nullptr ? name : ""), O_RDWR));
  const long address =
      call_plainly(SYS_mmap, {0, sizeof(SharedState), PROT_READ | PROT_WRITE, MAP_SHARED, file.get(), 0});
  if (has_failed(address)) {
    constexpr std::string_view kMessage =
        "fusescope: This process cannot reach the folder that takes the script's writes, so it is not "
        "started. On several machines, start fusescope on each of them, inside the launcher.\n";
    kernel(SYS_write, STDERR_FILENO, kMessage.data(), kMessage.size());
    kernel(SYS_exit_group, 126);
  }
  state = pointer<SharedState>(address);
}

SharedState& shared() { return *state; }

const char* variable_in(char** environment, std::string_view name) {
  for (; environment != nullptr && *environment != nullptr; ++environment) {
    const std::string_view entry = *environment;
    if (entry.starts_with(name) && after(entry, name.size()).starts_with('='))
      return *environment + name.size() + 1;
  }
  return nullptr;
}

bool is_in_memory(std::string_view path) { return state->memory[0] != 0 && is_within(path, kSharedMemory); }

Path scratch_path(std::string_view path) {
  return is_in_memory(path) ? Path(state->memory.data(), after(path, kSharedMemory.size()))
                            : Path(state->files.data(), path);
}

Path private_path(bool in_memory, std::string_view name) {
  return Path((in_memory ? state->memory : state->files).data(), kNotes, "/", name);
}

void as_script_sees(Path& path) {
  if (replace_start(path, state->files.data(), "") ||
      replace_start(path, state->memory.data(), kSharedMemory))
    return;
  for (const char *move = state->moves.data(), *end = move + state->moves_bytes; move < end;) {
    const std::string_view from = move;
    const std::string_view to = move + from.size() + 1;
    replace_start(path, from, to);
    move += from.size() + to.size() + 2;
  }
}

bool note_move(std::string_view from, std::string_view to) {
  const std::size_t bytes = from.size() + to.size() + 2;
  if (state->moves_bytes + bytes > state->moves.size()) return false;
  std::ranges::copy(to, std::ranges::copy(from, state->moves.data() + state->moves_bytes).out + 1);
  state->moves_bytes += bytes;
  return true;
}

long noting_full_disk(long result, bool in_memory) {
  if (result == -ENOSPC || result == -EDQUOT)
    (in_memory ? state->is_memory_full : state->is_disk_full) = true;
  return result;
}

TreeLock::TreeLock() {
  if (pthread_mutex_lock(&state->lock) == EOWNERDEAD) pthread_mutex_consistent(&state->lock);
}

TreeLock::~TreeLock() { pthread_mutex_unlock(&state->lock); }

}  // namespace fusescope::divert
