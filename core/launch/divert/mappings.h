#pragma once

#include "core/launch/divert/partial.h"

// A mapping of a partial copy shows the real file, read-only, where the copy lacks a chunk. The first write
// there faults, the chunk is copied, and every process maps the copy in its place.
namespace fusescope::divert {

// As mmap and munmap.
long map_memory(const Arguments& arguments);
long unmap_memory(long address, long bytes);

// Before a write to this memory. Returns whether it is part of such a mapping, and can be written to now.
bool make_writable(long address, long bytes);

// Returns once the other processes map these chunks from the copy. Needs the lock.
void announce_fill(Partial partial, std::int64_t first_chunk, std::int64_t end_chunk);

}  // namespace fusescope::divert
