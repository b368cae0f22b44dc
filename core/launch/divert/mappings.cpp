#include "core/launch/divert/mappings.h"

#include <linux/futex.h>
#include <sys/mman.h>
#include <unistd.h>

#include <csignal>
#include <utility>

#include "core/launch/divert/signals.h"

namespace fusescope::divert {
namespace {

struct Mapping {
  Partial partial;
  long start = 0;
  long end = 0;
  long offset = 0;
  long protection = 0;
};

std::array<Mapping, 4096> mappings;
std::atomic<std::size_t> mapping_count = 0;
pthread_mutex_t mappings_mutex = PTHREAD_MUTEX_INITIALIZER;
bool is_watching = false;

struct MappingsLock {
  MappingsLock() { pthread_mutex_lock(&mappings_mutex); }
  ~MappingsLock() { pthread_mutex_unlock(&mappings_mutex); }
  MappingsLock(const MappingsLock&) = delete;
  MappingsLock& operator=(const MappingsLock&) = delete;
};

// Maps the copy over the chunks that it has, or with `wants_real` the real file over the others.
long map_chunks(const Mapping& mapping, std::int64_t chunk, std::int64_t end_chunk, bool wants_real,
                long flags) {
  const long end_offset = mapping.offset + mapping.end - mapping.start;
  const Opened file(wants_real ? mapping.partial.open_real() : mapping.partial.open_copy());
  const long protection = mapping.protection & (wants_real && flags == MAP_SHARED ? ~PROT_WRITE : ~0);
  end_chunk = std::min(end_chunk, (end_offset + kChunkBytes - 1) / kChunkBytes);
  for (chunk = std::max(chunk, mapping.offset / kChunkBytes); chunk < end_chunk; ++chunk) {
    const std::int64_t start_chunk = chunk;
    while (chunk < end_chunk && mapping.partial.has_chunk(chunk) != wants_real) ++chunk;
    const long from = std::max(mapping.offset, start_chunk * kChunkBytes);
    const long to = std::min(end_offset, chunk * kChunkBytes);
    if (from >= to) continue;
    const long result = call_plainly(SYS_mmap, {mapping.start + from - mapping.offset, to - from, protection,
                                                flags | MAP_FIXED, file.get(), from});
    if (has_failed(result)) return result;
  }
  return 0;
}

void follow_fills(bool only_the_last) {
  const auto [number, start, end] = shared().last_fill;
  const MappingsLock lock;
  for (std::size_t index = 0; index < mapping_count; ++index) {
    const Mapping& mapping = mappings[index];
    if (only_the_last && mapping.partial.number() != number) continue;
    if (map_chunks(mapping, only_the_last ? start : 0, only_the_last ? end : INT64_MAX, false, MAP_SHARED) !=
        0)
      __builtin_trap();  // It would go on with stale data.
  }
}

// Its mutex says whether a watcher lives, however its process ends.
bool try_to_take(Watcher& watcher) {
  const int error = pthread_mutex_trylock(&watcher.life);
  if (error == EOWNERDEAD) pthread_mutex_consistent(&watcher.life);
  return error == 0 || error == EOWNERDEAD;
}

std::atomic<bool> has_watcher_started = false;

void* watch(void* /*unused*/) {
  sigset_t all;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, nullptr);
  Watcher unlisted{};
  auto* const listed = std::ranges::find_if(shared().watchers, try_to_take);
  Watcher& own = listed != shared().watchers.end() ? *listed : unlisted;
  for (bool is_first = true;; is_first = false) {
    const std::uint32_t fills = shared().fills;
    if (is_first || fills != own.seen_fills) follow_fills(!is_first && fills == own.seen_fills + 1);
    if (shared().fills != fills) follow_fills(false);  // The last fill may have changed while it was read.
    own.seen_fills = fills;
    has_watcher_started = true;
    kernel(SYS_futex, &shared().fills, FUTEX_WAIT, fills);
  }
}

void start_watcher() {
  pthread_t thread{};
  has_watcher_started = false;
  if (pthread_create(&thread, nullptr, watch, nullptr) != 0) __builtin_trap();
  while (!has_watcher_started) kernel(SYS_sched_yield);
}

void watch_in_every_fork() {
  pthread_atfork([] { pthread_mutex_lock(&mappings_mutex); }, [] { pthread_mutex_unlock(&mappings_mutex); },
                 [] {
                   pthread_mutex_unlock(&mappings_mutex);
                   start_watcher();
                 });
  take_signal(SIGSEGV, [](const siginfo_t& info, ucontext_t&) {
    return info.si_code == SEGV_ACCERR && make_writable(word(info.si_addr), 1);
  });
  start_watcher();
}

// Needs the lock of the mappings.
void forget_mappings(long start, long bytes) {
  const long page_bytes = getpagesize();
  const long end = start + (bytes + page_bytes - 1) / page_bytes * page_bytes;
  for (std::size_t index = mapping_count; index-- > 0;) {
    const Mapping old = mappings[index];
    if (old.end <= start || old.start >= end) continue;
    mappings[index] = mappings[--mapping_count];
    if (old.start < start)
      mappings[mapping_count++] = {old.partial, old.start, start, old.offset, old.protection};
    if (old.end > end && mapping_count < mappings.size())
      mappings[mapping_count++] = {old.partial, end, old.end, old.offset + end - old.start, old.protection};
  }
}

}  // namespace

long map_memory(const Arguments& arguments) {
  const auto [wanted, bytes, protection, flags, file, offset] = arguments;
  if ((flags & MAP_FIXED) != 0 && mapping_count > 0) {
    const MappingsLock lock;
    forget_mappings(wanted, bytes);
  }
  const Partial partial = (flags & MAP_ANONYMOUS) != 0 ? Partial() : Partial::of(file);
  if (!partial) return call_plainly(SYS_mmap, arguments);

  const bool is_shared = (flags & MAP_TYPE) != MAP_PRIVATE;
  const TreeLock no_fills;
  if (is_shared && !std::exchange(is_watching, true)) watch_in_every_fork();
  const MappingsLock lock;
  if (mapping_count == mappings.size()) return -ENOMEM;
  const long start = call_plainly(SYS_mmap, {wanted, bytes, protection, flags & ~MAP_POPULATE, file, offset});
  if (has_failed(start)) return start;
  const Mapping mapping{partial, start, start + bytes, offset, protection};
  if (const long error = map_chunks(mapping, 0, INT64_MAX, true, is_shared ? MAP_SHARED : flags)) {
    kernel(SYS_munmap, start, bytes);
    return error;
  }
  if (is_shared) mappings[mapping_count++] = mapping;
  return start;
}

long unmap_memory(long address, long bytes) {
  if (mapping_count > 0) {
    const MappingsLock lock;
    forget_mappings(address, bytes);
  }
  return kernel(SYS_munmap, address, bytes);
}

bool make_writable(long address, long bytes) {
  if (mapping_count == 0) return false;
  Mapping mapping;
  {
    const MappingsLock lock;
    for (std::size_t index = 0; index < mapping_count; ++index) {
      if (mappings[index].start <= address && address < mappings[index].end) mapping = mappings[index];
    }
  }
  const long offset = mapping.offset + address - mapping.start;
  return (mapping.protection & PROT_WRITE) != 0 && mapping.partial.fill(offset, bytes) == 0 &&
         map_chunks(mapping, offset / kChunkBytes, (offset + bytes - 1) / kChunkBytes + 1, false,
                    MAP_SHARED) == 0;
}

void announce_fill(Partial partial, std::int64_t first_chunk, std::int64_t end_chunk) {
  constexpr timespec kPause{0, 20'000};
  constexpr int kMostPauses = 20'000;  // A process may be stopped.
  shared().last_fill = {partial.number(), first_chunk, end_chunk};
  const std::uint32_t fills = ++shared().fills;
  kernel(SYS_futex, &shared().fills, FUTEX_WAKE, INT_MAX);
  for (Watcher& watcher : shared().watchers) {
    for (int pauses = 0; watcher.seen_fills != fills && pauses < kMostPauses; ++pauses) {
      if (try_to_take(watcher)) {
        pthread_mutex_unlock(&watcher.life);
        break;
      }
      kernel(SYS_nanosleep, &kPause);
    }
  }
}

}  // namespace fusescope::divert
