#pragma once

#include "core/pages/plot.h"

// In both, a marker's area is the op's time, and a point's row is the op's position in `step.ops`.
namespace fusescope {

// The ops that have FLOPs, under the limits that the peaks of memory and arithmetic set.
[[nodiscard]] Plot roofline_plot(const RealStep& step);

// All ops that have bytes, which includes those that the roofline leaves out.
[[nodiscard]] Plot op_bandwidth_plot(const RealStep& step);

}  // namespace fusescope
