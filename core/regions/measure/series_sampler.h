#pragma once

#include <string_view>
#include <vector>

#include "core/regions/measure/sampler.h"

namespace fusescope {

// The samples of one workload in one series, with what each of them launched.
struct SeriesDraft {
  const Workload* workload = nullptr;
  Series series;
  std::vector<std::vector<Kernel>> launches;
};

// Samples each draft's series, in alternating blocks, until the stopping rule says to end.
void sample_in_rounds(TimedDevice& device, CallTimer& timer, std::vector<SeriesDraft>& drafts,
                      const SamplerOptions& options, double floor_ns);

}  // namespace fusescope
