#pragma once

#include "core/trace/charges.h"

namespace fusescope {

// The totals of those steps, for each device. Each of the results starts as a copy of `known`, which has
// what the trace's recorder knows: at least the origin, and if it watched the script, the untraced times, the
// modules and the compiler's events.
[[nodiscard]] std::vector<RealStep> real_steps_of(const Join& join, const std::vector<StepSpan>& steps,
                                                  const RealStep& known, const Pace& pace);

}  // namespace fusescope
