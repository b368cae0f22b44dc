#pragma once

#include <utility>

#include "core/pages/plot.h"
#include "core/timeline/timeline_queries.h"

// Ranges and ticks of axes.
namespace fusescope {

// The least of 1, 2 or 5 times a power of ten that is not below `least`.
[[nodiscard]] double round_step(double least);
[[nodiscard]] std::string plain_label(double value);
[[nodiscard]] std::string bytes_label(double bytes);

// The least and greatest position of the points and the guides.
[[nodiscard]] std::pair<double, double> extent(const Plot& plot, const PlotAxis& axis,
                                               double PlotPoint::*position);

// Both set the range and the ticks. A linear axis includes 0.
void fit_logarithmic(PlotAxis& axis, std::pair<double, double> extent, std::string (*label)(double));
void fit_linear(PlotAxis& axis, std::pair<double, double> extent);
void add_linear_ticks(PlotAxis& axis, double step);

// Round times, in nanoseconds, whose labels have room on a ruler of that width.
[[nodiscard]] std::vector<PlotMark> ruler_ticks(const TimeRange& range, double pixels);

}  // namespace fusescope
