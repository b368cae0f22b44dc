#pragma once

#include "core/trace/join.h"

namespace fusescope {

struct StepSpan {
  std::int64_t from_ns = 0;  // These two are on the host.
  std::int64_t to_ns = 0;
  double duration_ns = 0;  // From when both host and device had finished the step before
};

// A trace without step marks is one step. Empty if it holds no work.
[[nodiscard]] std::vector<StepSpan> steps_of(const Join& join);

// Keeps the events of as many whole steps as fit, from the middle of the trace. Returns how many that is; if
// not even one fits, its start is kept.
std::size_t keep_some_steps(Trace& trace, const std::vector<StepSpan>& steps, std::size_t most_events);

}  // namespace fusescope
