#pragma once

#include <utility>

#include "core/pages/plot.h"

// What all plots are made with.
namespace fusescope {

// The three usual providers look the same in every run.
[[nodiscard]] MarkerStyle style_of(const std::string& provider, const std::vector<std::string>& providers);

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

}  // namespace fusescope
