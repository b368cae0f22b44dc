#pragma once

#include "core/timeline/timeline.h"

namespace fusescope {

// Gives a process that has its steps and its clock its phases and gaps, and the timeline its lanes.
void add_lanes(Timeline& timeline, std::size_t process);

// Empty for the scopes that no lane shows.
[[nodiscard]] std::optional<LaneKind> lane_kind_of(const Label& label);

}  // namespace fusescope
