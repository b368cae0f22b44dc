#pragma once

#include <vector>

#include "core/trace/host_timeline.h"

namespace fusescope {

// A stretch in which a device does nothing, for one cause.
struct IdleGap {
  std::int64_t from_ns = 0;
  std::int64_t to_ns = 0;
  HostPiece host;                // What says most about it. Its cause is the gap's.
  const Work* before = nullptr;  // The work on either side
  const Work* after = nullptr;
};

// In the order of time. `work` is that of one device, and `pieces` are those of all steps.
[[nodiscard]] std::vector<IdleGap> idle_gaps(const Join& join, std::vector<const Work*> work,
                                             const std::vector<HostPiece>& pieces);

}  // namespace fusescope
