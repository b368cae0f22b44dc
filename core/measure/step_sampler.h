#pragma once

#include "core/measure/timed_device.h"

// Times whole steps, which are too long and too varied for the sampler of regions.
namespace fusescope {

// For each workload: the step's elapsed times with tracing off, its kernels, and the rest as idle time.
// Parts are named by their op. The caller names the profiles.
[[nodiscard]] std::vector<KernelProfile> profile_steps(TimedDevice& device,
                                                       const std::vector<Workload>& workloads);

// The device time of the parts within a call, added up by name. A part's segment is its region, if any.
[[nodiscard]] std::vector<KernelTotal> profile_parts(TimedDevice& device, const Workload& workload);

}  // namespace fusescope
