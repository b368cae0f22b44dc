#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "core/cuda/gpu.h"

namespace fusescope::cuda {

// Runs `work` once under CUPTI's range profiler, and gives the DRAM bytes read plus written by each kernel
// that it launches, in order. Copies and memsets have no entry. No Tracer may be alive.
// Throws MeasureError where the host or the GPU refuses counters.
[[nodiscard]] std::vector<std::int64_t> count_dram_bytes(const Gpu& gpu, std::size_t most_kernels,
                                                         const std::function<void()>& work);

}  // namespace fusescope::cuda
