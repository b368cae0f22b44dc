#pragma once

#include "core/pages/plot.h"
#include "core/timeline/timeline_queries.h"

namespace fusescope {

// Gaps go by their cause, phases and kernels as in the other pictures, and the rest by name.
[[nodiscard]] std::string_view span_color(const SpanName& name);

// Round times, in nanoseconds, whose labels have room on a ruler of that width.
[[nodiscard]] std::vector<PlotMark> ruler_ticks(const TimeRange& range, double pixels);

// The causes that the timeline's gaps have, for a legend.
[[nodiscard]] std::vector<Cause> causes_in(const Timeline& timeline);

}  // namespace fusescope
