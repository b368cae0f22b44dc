#pragma once

#include <optional>
#include <vector>

#include "core/model/run.h"
#include "core/regions/compare/bandwidth.h"

namespace fusescope {

// Cold figures of one kernel. Launches that are alike in name, shape, bytes and segment count as one.
struct KernelFigures {
  const Region* region = nullptr;
  const Measurement* measurement = nullptr;
  const Kernel* kernel = nullptr;
  std::int64_t count = 0;  // Launches per call
  std::optional<double> total_us;
  std::optional<double> median_us;  // Of one launch
  Bandwidth bandwidth;              // Of one launch
};

// In launch order. Empty for a failed measurement.
[[nodiscard]] std::vector<KernelFigures> kernel_figures(const Run& run, const Region& region,
                                                        const Measurement& measurement);
// By the rank of the region, then by provider, then in launch order.
[[nodiscard]] std::vector<KernelFigures> kernel_figures(const Run& run);

}  // namespace fusescope
