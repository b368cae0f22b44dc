// The C library's functions that move data. They have work to do only for partial copies, and on a full disk.

#include <sys/sendfile.h>
#include <sys/uio.h>
#include <unistd.h>

#include <cstdio>
#include <span>

#include "core/launch/divert/exports.h"
#include "core/launch/divert/mappings.h"
#include "core/launch/divert/resolve.h"

namespace fusescope::divert {
namespace {

constexpr off_t kAtPosition = -1;

off_t start_of(int file, off_t offset) { return offset >= 0 ? offset : kernel(SYS_lseek, file, 0, SEEK_CUR); }

std::int64_t bytes_in(std::span<const iovec> parts) {
  std::int64_t bytes = 0;
  for (const iovec& part : parts) bytes += static_cast<std::int64_t>(part.iov_len);
  return bytes;
}

// Returns false with errno if the chunks cannot be copied.
bool fill(int file, off_t offset, std::size_t bytes) {
  const Partial partial = Partial::of(file);
  const auto count = static_cast<std::int64_t>(std::min<std::size_t>(bytes, INT_MAX));
  return !partial || with_errno(partial.fill(start_of(file, offset), count)) == 0;
}

template <typename Read>
ssize_t read_parts(int file, std::span<const iovec> parts, off_t offset, const Read& read_copy) {
  if (shared().partial_count == 0) return read_copy();
  // The kernel's own writes to a mapping fail where ours would fault.
  for (const iovec& part : parts) make_writable(word(part.iov_base), static_cast<long>(part.iov_len));
  const Partial partial = Partial::of(file);
  if (!partial) return read_copy();
  const off_t start = start_of(file, offset);
  const Opened real(partial.open_real());
  const long result = read_copy();
  // That has moved the position, but read zeros for what the copy lacked, which it may have by now.
  off_t at = start;
  for (const iovec& part : parts) {
    const off_t part_start = at;
    for (const off_t end = std::min<off_t>(start + result, at + static_cast<off_t>(part.iov_len));
         at < end;) {
      const off_t stop = std::min(end, (at / kChunkBytes + 1) * kChunkBytes);
      char* into = static_cast<char*>(part.iov_base) + (at - part_start);
      const bool is_real = !partial.has_chunk(at / kChunkBytes);
      const long count = kernel(SYS_pread64, is_real ? real.get() : file, into, stop - at, at);
      if (count < 0) return with_errno(count);
      at = stop;
    }
  }
  return result;
}

ssize_t noting_full_scratch(int file, ssize_t result) {
  if (result >= 0 || (errno != ENOSPC && errno != EDQUOT)) return result;
  Path path;
  path.read_link(Path("/proc/self/fd/", file).c_str());
  const bool in_memory = shared().memory[0] != 0 && is_within(path, shared().memory.data());
  if (in_memory || is_within(path, shared().files.data())) noting_full_disk(-errno, in_memory);
  return result;
}

template <typename Write>
ssize_t write_bytes(int file, std::size_t bytes, off_t offset, const Write& write_copy) {
  const bool appends = Partial::of(file) && (kernel(SYS_fcntl, file, F_GETFL) & O_APPEND) != 0;
  return appends || fill(file, offset, bytes) ? noting_full_scratch(file, write_copy()) : -1;
}

std::span<const iovec> parts_of(const iovec* parts, int count) {
  return {parts, static_cast<std::size_t>(std::max(count, 0))};
}

off_t offset_or_position(const off_t* offset) { return offset != nullptr ? *offset : kAtPosition; }

// The C library's streams read and write past these functions, unless they are given them.
FILE* stream_through_us(int file, const char* mode) {
  constexpr cookie_io_functions_t kFunctions{
      [](void* own, char* data, std::size_t size) { return read(static_cast<int>(word(own)), data, size); },
      [](void* own, const char* data, std::size_t size) {
        return std::max<ssize_t>(0, write(static_cast<int>(word(own)), data, size));
      },
      [](void* own, off64_t* offset, int from) {
        return (*offset = lseek(static_cast<int>(word(own)), *offset, from)) < 0 ? -1 : 0;
      },
      [](void* own) { return close(static_cast<int>(word(own))); }};
  FILE* stream = fopencookie(pointer<void>(file), mode, kFunctions);
  if (stream != nullptr) stream->_fileno = file;  // C++ streams and NumPy ask for it.
  return stream;
}

// The filter diverts the opens of other modes.
const char* path_for_stream(const char* path, std::string_view mode, Path& buffer) {
  return mode.starts_with('r') && mode.find('+') == std::string_view::npos ? path_for_reading(path, buffer)
                                                                           : path;
}

}  // namespace

extern "C" {

ssize_t diverted_read(int file, void* data, std::size_t size) {
  const iovec part{data, size};
  return read_parts(file, {&part, 1}, kAtPosition, [&] { return FUSESCOPE_HIDDEN(read)(file, data, size); });
}
FUSESCOPE_REPLACES(read, diverted_read);
FUSESCOPE_REPLACES(__read_chk, diverted_read);

ssize_t diverted_pread(int file, void* data, std::size_t size, off_t offset) {
  const iovec part{data, size};
  return read_parts(file, {&part, 1}, offset,
                    [&] { return FUSESCOPE_HIDDEN(pread)(file, data, size, offset); });
}
FUSESCOPE_REPLACES(pread, diverted_pread);
FUSESCOPE_REPLACES(pread64, diverted_pread);
FUSESCOPE_REPLACES(__pread_chk, diverted_pread);
FUSESCOPE_REPLACES(__pread64_chk, diverted_pread);

ssize_t diverted_preadv2(int file, const iovec* parts, int count, off_t offset, int flags) {
  return read_parts(file, parts_of(parts, count), offset,
                    [&] { return FUSESCOPE_HIDDEN(preadv2)(file, parts, count, offset, flags); });
}
FUSESCOPE_REPLACES(preadv2, diverted_preadv2);
FUSESCOPE_REPLACES(preadv64v2, diverted_preadv2);
ssize_t diverted_preadv(int file, const iovec* parts, int count, off_t offset) {
  return diverted_preadv2(file, parts, count, offset, 0);
}
FUSESCOPE_REPLACES(preadv, diverted_preadv);
FUSESCOPE_REPLACES(preadv64, diverted_preadv);
ssize_t diverted_readv(int file, const iovec* parts, int count) {
  return diverted_preadv2(file, parts, count, kAtPosition, 0);
}
FUSESCOPE_REPLACES(readv, diverted_readv);

ssize_t diverted_write(int file, const void* data, std::size_t size) {
  return write_bytes(file, size, kAtPosition, [&] { return FUSESCOPE_HIDDEN(write)(file, data, size); });
}
FUSESCOPE_REPLACES(write, diverted_write);

ssize_t diverted_pwrite(int file, const void* data, std::size_t size, off_t offset) {
  return write_bytes(file, size, offset, [&] { return FUSESCOPE_HIDDEN(pwrite)(file, data, size, offset); });
}
FUSESCOPE_REPLACES(pwrite, diverted_pwrite);
FUSESCOPE_REPLACES(pwrite64, diverted_pwrite);

ssize_t diverted_pwritev2(int file, const iovec* parts, int count, off_t offset, int flags) {
  return write_bytes(file, bytes_in(parts_of(parts, count)), offset,
                     [&] { return FUSESCOPE_HIDDEN(pwritev2)(file, parts, count, offset, flags); });
}
FUSESCOPE_REPLACES(pwritev2, diverted_pwritev2);
FUSESCOPE_REPLACES(pwritev64v2, diverted_pwritev2);
ssize_t diverted_pwritev(int file, const iovec* parts, int count, off_t offset) {
  return diverted_pwritev2(file, parts, count, offset, 0);
}
FUSESCOPE_REPLACES(pwritev, diverted_pwritev);
FUSESCOPE_REPLACES(pwritev64, diverted_pwritev);
ssize_t diverted_writev(int file, const iovec* parts, int count) {
  return diverted_pwritev2(file, parts, count, kAtPosition, 0);
}
FUSESCOPE_REPLACES(writev, diverted_writev);

ssize_t diverted_sendfile(int to, int from, off_t* offset, std::size_t size) {
  if (!fill(from, offset_or_position(offset), size)) return -1;
  return write_bytes(to, size, kAtPosition,
                     [&] { return FUSESCOPE_HIDDEN(sendfile)(to, from, offset, size); });
}
FUSESCOPE_REPLACES(sendfile, diverted_sendfile);
FUSESCOPE_REPLACES(sendfile64, diverted_sendfile);

ssize_t diverted_copy_file_range(int from, off_t* from_offset, int to, off_t* to_offset, std::size_t size,
                                 unsigned flags) {
  if (!fill(from, offset_or_position(from_offset), size)) return -1;
  return write_bytes(to, size, offset_or_position(to_offset), [&] {
    return FUSESCOPE_HIDDEN(copy_file_range)(from, from_offset, to, to_offset, size, flags);
  });
}
FUSESCOPE_REPLACES(copy_file_range, diverted_copy_file_range);

ssize_t diverted_splice(int from, off_t* from_offset, int to, off_t* to_offset, std::size_t size,
                        unsigned flags) {
  if (!fill(from, offset_or_position(from_offset), size)) return -1;
  return write_bytes(to, size, offset_or_position(to_offset),
                     [&] { return FUSESCOPE_HIDDEN(splice)(from, from_offset, to, to_offset, size, flags); });
}
FUSESCOPE_REPLACES(splice, diverted_splice);

// The chunks that a copy lacks are no holes to the script.
off_t diverted_lseek(int file, off_t offset, int from) {
  if ((from == SEEK_DATA || from == SEEK_HOLE) && Partial::of(file)) {
    struct stat status = {};
    kernel(SYS_fstat, file, &status);
    if (offset >= status.st_size) return with_errno(-ENXIO);
    return with_errno(kernel(SYS_lseek, file, from == SEEK_DATA ? offset : status.st_size, SEEK_SET));
  }
  return with_errno(kernel(SYS_lseek, file, offset, from));
}
FUSESCOPE_REPLACES(lseek, diverted_lseek);
FUSESCOPE_REPLACES(lseek64, diverted_lseek);

FILE* diverted_fdopen(int file, const char* mode) {
  return Partial::of(file) ? stream_through_us(file, mode) : FUSESCOPE_HIDDEN(fdopen)(file, mode);
}
FUSESCOPE_REPLACES(fdopen, diverted_fdopen);

FILE* diverted_fopen(const char* path, const char* mode) {
  Path buffer;
  if ((path = path_for_stream(path, mode, buffer)) == nullptr) return nullptr;
  FILE* stream = FUSESCOPE_HIDDEN(fopen)(path, mode);
  if (stream == nullptr || !Partial::of(fileno(stream))) return stream;
  const long file = kernel(SYS_fcntl, fileno(stream), F_DUPFD_CLOEXEC, 0);
  static_cast<void>(std::fclose(stream));
  return with_errno(file) < 0 ? nullptr : stream_through_us(static_cast<int>(file), mode);
}
FUSESCOPE_REPLACES(fopen, diverted_fopen);
FUSESCOPE_REPLACES(fopen64, diverted_fopen);

FILE* diverted_freopen(const char* path, const char* mode, FILE* stream) {
  Path buffer;
  if (path != nullptr && (path = path_for_stream(path, mode, buffer)) == nullptr) return nullptr;
  stream = FUSESCOPE_HIDDEN(freopen)(path, mode, stream);
  const Partial partial = stream != nullptr ? Partial::of(fileno(stream)) : Partial();
  return partial && with_errno(partial.fill_all()) != 0 ? nullptr : stream;
}
FUSESCOPE_REPLACES(freopen, diverted_freopen);
FUSESCOPE_REPLACES(freopen64, diverted_freopen);
}

}  // namespace fusescope::divert
