#pragma once

#include <set>

#include "core/pages/plot.h"
#include "core/regions/compare/sweep_curves.h"

namespace fusescope {

// What the y axis shows.
struct SweepMode {
  std::string title;
  Quantity quantity = nullptr;
  std::optional<std::string> baseline;  // A series, for ratios
  bool logarithmic = true;
};

// The usual one comes first.
[[nodiscard]] std::vector<SweepMode> sweep_modes(const SweepCurves& curves);

// `zoom` is a range of positions on the x axis. Hidden series stay in the legend, without points.
[[nodiscard]] Plot sweep_plot(const SweepCurves& curves, const SweepMode& mode,
                              const std::set<std::size_t>& hidden = {},
                              std::optional<std::pair<double, double>> zoom = std::nullopt);

}  // namespace fusescope
