#include "core/launch/divert/partial.h"

#include <sys/mman.h>

#include "core/launch/divert/entries.h"
#include "core/launch/divert/mappings.h"

namespace fusescope::divert {
namespace {

std::array<std::atomic<char*>, std::tuple_size_v<decltype(SharedState::partials)>> chunk_maps;

Partial partial_at(const Path& file) {
  return shared().partial_count == 0 ? Partial() : Partial::of(Opened(open_privately(file, O_PATH)).get());
}

}  // namespace

Partial Partial::find(long file) {
  struct stat status = {};
  if (kernel(SYS_fstat, file, &status) != 0) return Partial();
  for (std::uint32_t number = 0; number < shared().partial_count; ++number) {
    const PartialCopy& record = shared().partials[number];
    if (record.inode == status.st_ino && record.device == status.st_dev && record.real_bytes > 0)
      return Partial(number);
  }
  return Partial();
}

Path Partial::part(std::string_view ending) const {
  return private_path(record().is_in_memory, Path(number_, ending));
}

long Partial::open_real() const { return open_privately(part(".real"), O_RDONLY); }

long Partial::open_copy() const { return open_privately(part(".copy"), O_RDWR); }

volatile char* Partial::chunk_map() const {
  if (chunk_maps[number_] == nullptr) {
    const Opened file(open_privately(part(".chunks"), O_RDWR));
    const long address =
        call_plainly(SYS_mmap, {0, chunks(), PROT_READ | PROT_WRITE, MAP_SHARED, file.get(), 0});
    if (has_failed(address)) __builtin_trap();  // No answer would be right.
    chunk_maps[number_] = pointer<char>(address);
  }
  return chunk_maps[number_];
}

bool Partial::has_chunk(std::int64_t chunk) const {
  return chunk * kChunkBytes >= record().real_bytes || chunk_map()[chunk] != 0;
}

long Partial::fill(std::int64_t offset, std::int64_t bytes) const {
  const std::int64_t most_bytes = chunks() * kChunkBytes;
  if (offset < 0 || offset >= most_bytes || bytes <= 0) return 0;
  const std::int64_t end = std::min(chunks(), (offset + std::min(bytes, most_bytes) - 1) / kChunkBytes + 1);
  std::int64_t start = offset / kChunkBytes;
  while (start < end && has_chunk(start)) ++start;
  if (start == end) return 0;
  const TreeLock lock;
  const Opened real(open_real());
  const Opened copy(open_copy());
  struct stat before = {};
  long error = real.failed() ? real.get() : kernel(SYS_fstat, copy.get(), &before);
  for (std::int64_t chunk = start; chunk < end && error == 0; ++chunk) {
    if (has_chunk(chunk)) continue;
    const std::int64_t at = chunk * kChunkBytes;
    error = copy_bytes(real.get(), copy.get(), at, std::min(kChunkBytes, record().real_bytes - at));
    if (error == 0) chunk_map()[chunk] = 1;
  }
  const std::array times{before.st_atim, before.st_mtim};
  kernel(SYS_utimensat, copy.get(), 0, times.data(), 0);
  announce_fill(*this, start, end);
  return noting_full_disk(error, record().is_in_memory);
}

long Partial::forget_beyond(std::int64_t bytes) const {
  const TreeLock lock;
  if (bytes >= record().real_bytes || bytes < 0) return 0;
  if (const long error = bytes > 0 ? fill(bytes - 1, 1) : 0) return error;
  record().real_bytes = bytes;
  announce_fill(*this, bytes / kChunkBytes, chunks());
  return 0;
}

long make_partial_copy(const Path& real, std::int64_t bytes, const Path& copy, bool in_memory) {
  const long number = shared().partial_count;
  if (number == std::ssize(shared().partials)) return -ENFILE;
  const auto fresh_part = [&](std::string_view ending) {
    Path path = private_path(in_memory, Path(number, ending));
    kernel(SYS_unlinkat, AT_FDCWD, path, 0);
    return path;
  };
  const std::int64_t chunks = (bytes + kChunkBytes - 1) / kChunkBytes;
  const Opened map(open_privately(fresh_part(".chunks"), O_RDWR | O_CREAT));
  struct stat status = {};
  long error = map.failed() ? map.get() : kernel(SYS_ftruncate, map.get(), chunks);
  if (error == 0 && kernel(SYS_fallocate, map.get(), 0, 0, chunks) == -ENOSPC) error = -ENOSPC;
  if (error == 0) error = kernel(SYS_symlinkat, real, AT_FDCWD, fresh_part(".real"));
  // The second name keeps its number from passing to another file.
  if (error == 0) error = kernel(SYS_linkat, AT_FDCWD, copy, AT_FDCWD, fresh_part(".copy"), 0);
  if (error == 0) error = kernel(SYS_truncate, copy, bytes);
  if (error == 0) error = status_of(copy, status);
  if (error != 0) return error;
  PartialCopy& record = shared().partials[number];
  record.device = status.st_dev;
  record.inode = status.st_ino;
  record.chunks = chunks;
  record.real_bytes = bytes;
  record.is_in_memory = in_memory;
  ++shared().partial_count;
  // With the last chunk there, appending needs no help, and the others are all whole.
  return Partial(number).fill(bytes - 1, 1);
}

long complete_copy(const Path& file) {
  const Partial partial = partial_at(file);
  return partial ? partial.fill_all() : 0;
}

long forget_real_data(const Path& file, std::int64_t beyond_bytes) {
  const Partial partial = partial_at(file);
  return partial ? partial.forget_beyond(beyond_bytes) : 0;
}

long truncate_open_file(long file, std::int64_t bytes) {
  const Partial partial = Partial::of(file);
  const bool may_write = partial && (kernel(SYS_fcntl, file, F_GETFL) & O_ACCMODE) != O_RDONLY;
  const long error = may_write ? partial.forget_beyond(bytes) : 0;
  return error != 0 ? error : kernel(SYS_ftruncate, file, bytes);
}

}  // namespace fusescope::divert
