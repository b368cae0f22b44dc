#pragma once

#include <pthread.h>

#include <array>
#include <atomic>
#include <cstdint>
#include <string_view>

// What the launcher and every diverted process share. docs/architecture.md describes the scratch tree.
namespace fusescope::divert {

inline constexpr const char* kStateVariable = "FUSESCOPE_SCRATCH";  // The file that holds a SharedState
inline constexpr std::string_view kSharedMemory = "/dev/shm";

// A folder in the scratch tree that stands for a real one holds this folder, with the next two in it.
inline constexpr std::string_view kNotes = "/.fusescope-notes";
inline constexpr std::string_view kRealLink = "/.fusescope-notes/real";
// Has an entry for each name at which the real folder no longer shows through.
inline constexpr std::string_view kClaimed = "/.fusescope-notes/claimed";
// Starts the target of a link that stands for a real file, which is thus moved without being copied.
inline constexpr std::string_view kStandIn = "fusescope-real:";

inline constexpr std::int64_t kMostBytesCopiedWhole = std::int64_t{64} << 20U;
inline constexpr std::uint64_t kLeastFreeBytes = 1U << 18U;  // With less, the scratch disk counts as full.

using Text = std::array<char, 4096>;

// A sparse copy of a large file, which gets a chunk only when that is written to.
struct PartialCopy {
  std::uint64_t device;
  std::uint64_t inode;
  std::int64_t chunks;
  std::atomic<std::int64_t> real_bytes;  // Beyond these, nothing of the real file counts.
  bool is_in_memory;
};

// A thread that keeps its process's mappings of partial copies up to date.
struct Watcher {
  pthread_mutex_t life;
  std::atomic<std::uint32_t> seen_fills;
};

struct SharedState {
  pthread_mutex_t lock;  // For every change to the tree
  Text files;            // Stands for "/"
  Text memory;           // Stands for /dev/shm. Empty where that cannot be written to.
  Text start_folder;
  std::array<char, 1U << 16U> kept;  // Paths, each ended by a zero

  std::atomic<std::uint32_t> folder_changes;
  std::uint32_t sockets;

  std::atomic<std::uint32_t> moves_bytes;
  std::array<char, 1U << 19U> moves;  // The old path and the new one, each ended by a zero

  std::atomic<std::uint32_t> partial_count;
  std::array<PartialCopy, 4096> partials;
  std::atomic<std::uint32_t> fills;
  std::array<std::int64_t, 3> last_fill;  // The copy, its first chunk and the one after its last
  std::array<Watcher, 256> watchers;

  std::atomic<bool> is_disk_full;
  std::atomic<bool> is_memory_full;
  std::atomic<bool> was_program_stopped;
  std::atomic<pid_t> static_process;
  Text static_program;   // The last that was started
  Text refused_program;  // Likewise
};

}  // namespace fusescope::divert
