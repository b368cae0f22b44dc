#pragma once

#include "core/job/job_figures.h"
#include "core/pages/drawing.h"

namespace fusescope {

// The time of each step, stacked by activity. A bar's row is the position of its slowest among the slow
// spans.
[[nodiscard]] Drawing job_drawing(const JobFigures& job, double width, double height);

}  // namespace fusescope
