#pragma once

#include <cstdint>

namespace fusescope {

// A copy between two dense buffers that do not overlap. fusescope/worker/copy_providers.py has its layout
// too.
struct PlainCopy {
  const char* provider;
  void* to;
  void* from;
  std::int64_t elements;
  std::int64_t element_bytes;  // 2, 4 or 8
  const char* dtype;
  int gpu;  // Negative for the host. Its context must be current.
};

// Runs or queues the copy under memcpy, scalar, vectorized, cuda or cuda-vectorized.
void run_copy(const PlainCopy& copy, std::int64_t calls);

}  // namespace fusescope
