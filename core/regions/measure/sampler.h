#pragma once

#include <optional>
#include <vector>

#include "core/regions/measure/timed_device.h"

// The sampling loop of docs/method.md, shared by recordings and both benchmarkers.
namespace fusescope {

struct SamplerOptions {
  double precision = 0.01;           // Stop once each median is known to this share of itself,
  std::optional<double> time_cap_s;  // or after this long per workload and series,
  std::int64_t most_samples = 500;   // or at this many samples.
  std::int64_t least_samples = 15;
  bool counters = false;  // Also measure each kernel's DRAM bytes.
  // The kinds of series to take, if not all. No verdict needs these, so they stop at `precision` itself.
  std::vector<std::string> only;
};

// Gives one measurement per workload, with cold, warm and wall series and the kernels of a call.
// Exceptions from a workload pass through.
[[nodiscard]] std::vector<Measurement> sample(TimedDevice& device, const std::vector<Workload>& workloads,
                                              const SamplerOptions& options = {});

// Cold times in ns of a plain copy that moves `bytes`. Empty if the device cannot make one.
[[nodiscard]] std::vector<double> time_copy(TimedDevice& device, std::int64_t bytes);

}  // namespace fusescope
