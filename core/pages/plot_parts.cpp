#include "core/pages/plot_parts.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

namespace fusescope {
namespace {

constexpr double kMarginShare = 0.04;
constexpr double kMostLinearTicks = 7;
constexpr double kMostDecadeLabels = 7;

}  // namespace

double round_step(double least) {
  const double decade = std::pow(10, std::floor(std::log10(least)));
  for (const double factor : {1, 2, 5}) {
    if (factor * decade >= least) return factor * decade;
  }
  return 10 * decade;
}

std::string plain_label(double value) { return fmt::format("{:.10g}", value); }

std::string bytes_label(double bytes) {
  for (const auto& [scale, suffix] : {std::pair{1e9, "GB"}, {1e6, "MB"}, {1e3, "kB"}}) {
    if (std::round(bytes) >= scale) return fmt::format("{:g} {}", bytes / scale, suffix);
  }
  return fmt::format("{:g} B", bytes);
}

std::pair<double, double> extent(const Plot& plot, const PlotAxis& axis, double PlotPoint::*position) {
  std::vector<double> positions;
  positions.reserve(axis.guides.size());
  for (const PlotMark& guide : axis.guides) positions.push_back(guide.at);
  for (const PlotSeries& series : plot.series) {
    for (const PlotPoint& point : series.points) positions.push_back(point.*position);
    for (const PlotPoint& point : series.band) positions.push_back(point.*position);
  }
  if (positions.empty()) return {1, 1};
  return {std::ranges::min(positions), std::ranges::max(positions)};
}

void fit_logarithmic(PlotAxis& axis, std::pair<double, double> extent, std::string (*label)(double)) {
  const double span = extent.second - extent.first;
  // A narrow range is widened, so that noise does not fill the chart.
  const double margin = std::max(kMarginShare * span, (0.9 - span) / 2);
  axis.low = extent.first - margin;
  axis.high = extent.second + margin;
  const std::vector<double> factors = span < 1     ? std::vector{1.0, 1.5, 2.0, 3.0, 5.0, 7.0}
                                      : span < 2.2 ? std::vector{1.0, 2.0, 5.0}
                                                   : std::vector{1.0};
  const int stride = std::max(1, static_cast<int>(std::ceil(span / kMostDecadeLabels)));
  for (int exponent = static_cast<int>(std::floor(axis.low)); exponent <= axis.high; ++exponent) {
    for (const double factor : factors) {
      const double at = exponent + std::log10(factor);
      if (at < axis.low || at > axis.high || exponent % stride != 0) continue;
      axis.ticks.push_back({at, label(factor * std::pow(10, exponent))});
    }
  }
}

void add_linear_ticks(PlotAxis& axis, double step) {
  for (int index = static_cast<int>(std::ceil(axis.low / step)); index * step <= axis.high; ++index) {
    axis.ticks.push_back({index * step, plain_label(index * step)});
  }
}

void fit_linear(PlotAxis& axis, std::pair<double, double> extent) {
  const double least = std::min(0.0, extent.first);
  const double span = extent.second > least ? extent.second - least : 1;
  axis.low = least - kMarginShare * span;
  axis.high = least + (1 + 3 * kMarginShare) * span;  // Room for the label of a guide
  add_linear_ticks(axis, round_step((axis.high - least) / kMostLinearTicks));
}

std::vector<PlotMark> ruler_ticks(const TimeRange& range, double pixels) {
  constexpr double kTickPixels = 110;
  std::vector<PlotMark> ticks;
  if (range.ns() <= 0 || pixels <= 0) return ticks;
  const double step_ns = round_step(std::max(1.0, range.ns() * kTickPixels / pixels));
  const auto [unit_ns, unit] = range.to_ns >= 1e9   ? std::pair(1e9, "s")
                               : range.to_ns >= 1e6 ? std::pair(1e6, "ms")
                                                    : std::pair(1e3, "us");
  const int digits = std::max(0, static_cast<int>(std::ceil(std::log10(unit_ns / step_ns) - 1e-9)));
  for (auto count = std::llround(std::ceil(range.from_ns / step_ns));
       static_cast<double>(count) * step_ns <= range.to_ns; ++count) {
    const double at_ns = static_cast<double>(count) * step_ns;
    ticks.push_back({at_ns, fmt::format("{:.{}f} {}", at_ns / unit_ns, digits, unit)});
  }
  return ticks;
}

}  // namespace fusescope
