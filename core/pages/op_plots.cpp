#include "core/pages/op_plots.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <map>
#include <set>

#include "core/model/strings.h"
#include "core/pages/colors.h"
#include "core/pages/plot_parts.h"
#include "core/trace/roofline.h"

namespace fusescope {
namespace {

constexpr double kNarrowestOpPixels = 4;
constexpr double kWidestOpPixels = 26;

std::string op_tip(const OpTotal& op, const Roofline& roofline) {
  std::string tip = op.op.value_or("unknown op") + ", " + std::string(name_of(op.phase));
  if (op.module) tip += ", in " + *op.module;
  if (op.shapes) tip += "\n" + shortened(*op.shapes, 100);
  tip += "\n" + time_text(op.device_ns / 1e3) + " per step";
  if (roofline.tflop_per_s) tip += fmt::format(", {} TFLOP/s", rounded_text(*roofline.tflop_per_s));
  if (roofline.gb_per_s) tip += fmt::format(", {} GB/s", rounded_text(*roofline.gb_per_s));
  return roofline.limit_us ? tip + "\nAt the peaks: " + time_text(*roofline.limit_us) : tip;
}

// Both axes are logarithmic. `figures` gives 0 for what it does not know.
void add_op_points(Plot& plot, const RealStep& step, std::string_view missing,
                   const std::function<DrawnPoint(const OpTotal&, const Roofline&)>& figures) {
  std::map<std::string_view, std::vector<PlotPoint>> points;
  double longest_ns = 0;
  double all_ns = 0;
  double left_out_ns = 0;
  for (std::size_t row = 0; row < step.ops.size(); ++row) {
    const OpTotal& op = step.ops[row];
    const Roofline roofline = roofline_of(step, op);
    const DrawnPoint raw = figures(op, roofline);
    const DrawnPoint at{std::log10(raw.x), std::log10(raw.y)};
    all_ns += op.device_ns;
    if (!std::isfinite(at.x) || !std::isfinite(at.y)) {
      left_out_ns += op.device_ns;
      continue;
    }
    longest_ns = std::max(longest_ns, op.device_ns);
    points[name_of(op.kind)].push_back({at.x, at.y, row, op_tip(op, roofline)});
  }
  for (auto& [kind, own] : points) {
    for (PlotPoint& point : own) {
      const double pixels = kWidestOpPixels * std::sqrt(step.ops[*point.row].device_ns / longest_ns);
      point.pixels = 2 * static_cast<int>(std::lround(std::max(kNarrowestOpPixels, pixels) / 2));
    }
    plot.series.push_back({std::string(kind), {work_color(*named<WorkKind>(kind))}, std::move(own)});
  }
  plot.caption = "A marker's area is the op's time.";
  if (left_out_ns > 0) {
    const double percent = 100 * left_out_ns / all_ns;
    plot.caption += fmt::format(" Ops without {}, which take {}% of the ops' time, are left out.", missing,
                                percent < 1 ? "under 1" : fmt::format("{:.0f}", percent));
  }
  if (!step.peaks) plot.caption += " The peaks of this device are unknown.";
}

// With room for the widest marker, and for a label above a guide.
std::pair<double, double> padded(std::pair<double, double> range) {
  const double margin = (range.second - range.first) / 20;
  return {range.first - margin, range.second + margin};
}

std::optional<double> memory_peak(const RealStep& step) {
  return step.peaks && step.peaks->gb_per_s > 0 ? step.peaks->gb_per_s : std::nullopt;
}

std::string memory_peak_text(const RealStep& step) {
  return fmt::format("{} GB/s ({})", rounded_text(*step.peaks->gb_per_s), step.peaks->basis);
}

}  // namespace

Plot roofline_plot(const RealStep& step) {
  Plot plot{.x = {.title = "FLOPs per byte (log)"}, .y = {.title = "TFLOP/s (log)"}};
  std::map<double, std::set<std::string>> dtypes_by_peak;
  add_op_points(plot, step, "FLOPs", [&](const OpTotal& op, const Roofline& roofline) {
    if (!op.flops || !op.bytes) return DrawnPoint{};
    if (const auto peak = roofline.peak_tflop_per_s) {
      const auto own = step.peaks->tflop_per_s.find(*op.dtype);
      dtypes_by_peak[*peak].insert(own != step.peaks->tflop_per_s.end() && own->second == peak ? *op.dtype
                                                                                               : "tf32");
    }
    return DrawnPoint{*op.flops / *op.bytes, roofline.tflop_per_s.value_or(0)};
  });
  auto across = extent(plot, plot.x, &PlotPoint::x);
  auto up = extent(plot, plot.y, &PlotPoint::y);
  // At one FLOP per byte, the memory allows this logarithm of TFLOP/s.
  const double slope = std::log10(memory_peak(step).value_or(1) / 1e3);
  const bool has_slope = memory_peak(step).has_value();
  for (const auto& [peak, dtypes] : dtypes_by_peak) {
    constexpr double kLabelDecades = 0.12;
    constexpr double kBesideRidgeDecades = 0.3;
    const double top = std::log10(peak);
    up.second = std::max(up.second, top + kLabelDecades * std::max(1.0, top - up.first));
    if (!has_slope) continue;
    across = {std::min(across.first, top - slope - kBesideRidgeDecades),
              std::max(across.second, top - slope + kBesideRidgeDecades)};
  }
  fit_logarithmic(plot.x, padded(across), plain_label);
  fit_logarithmic(plot.y, padded(up), plain_label);
  for (const auto& [peak, dtypes] : dtypes_by_peak) {
    const double top = std::log10(peak);
    if (top < plot.y.low) continue;
    PlotRoof& roof = plot.roofs.emplace_back();
    roof.label = fmt::format("{} peak {}", joined({dtypes.begin(), dtypes.end()}, ", "), rounded_text(peak));
    if (has_slope) {
      const double start = std::max(plot.x.low, plot.y.low - slope);
      roof.corners.push_back({start, start + slope});
    }
    roof.corners.push_back({has_slope ? top - slope : plot.x.low, top});
    roof.corners.push_back({plot.x.high, top});
    // No op lies above the slope, so a label left of the ridge hides none, if it fits there.
    constexpr double kLabelShare = 0.35;
    const bool fits = has_slope && top - slope > std::lerp(plot.x.low, plot.x.high, kLabelShare);
    roof.labelled_corner = roof.corners.size() - (fits ? 2 : 1);
  }
  if (has_slope && !plot.roofs.empty())
    plot.caption += " The slope is the memory's " + memory_peak_text(step) + ".";
  return plot;
}

Plot op_bandwidth_plot(const RealStep& step) {
  Plot plot{.x = {.title = "Modelled bytes per call (log)"}, .y = {.title = "GB/s (log)"}};
  add_op_points(plot, step, "bytes", [](const OpTotal& op, const Roofline& roofline) {
    return DrawnPoint{op.bytes.value_or(0) / op.count, roofline.gb_per_s.value_or(0)};
  });
  if (const auto peak = memory_peak(step))
    plot.y.guides.push_back({std::log10(*peak), "peak " + memory_peak_text(step)});
  fit_logarithmic(plot.x, extent(plot, plot.x, &PlotPoint::x), bytes_label);
  fit_logarithmic(plot.y, padded(extent(plot, plot.y, &PlotPoint::y)), plain_label);
  return plot;
}

}  // namespace fusescope
