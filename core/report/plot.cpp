#include "core/report/plot.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <set>

#include "core/report/cells.h"

namespace fusescope {
namespace {

constexpr double kMarginShare = 0.04;
constexpr double kMostRegionLabels = 18;
constexpr double kMostLinearTicks = 7;
constexpr double kMostDecadeLabels = 7;

// Colours of Okabe and Ito's palette, which colour-blind readers can tell apart. The three usual providers
// look the same in every run.
MarkerStyle style_of(const std::string& provider, const std::vector<std::string>& providers) {
  constexpr std::array kUsual{kNvfuser, kInductor, kEager};
  if (provider == kNvfuser) return {"#009e73", MarkerShape::kCircle};
  if (provider == kInductor) return {"#d55e00", MarkerShape::kSquare};
  if (provider == kEager) return {"#0072b2", MarkerShape::kTriangle};
  constexpr std::array kOthers{MarkerStyle{"#cc79a7", MarkerShape::kDiamond},
                               MarkerStyle{"#e69f00", MarkerShape::kCircle},
                               MarkerStyle{"#56b4e9", MarkerShape::kSquare}};
  const auto earlier =
      std::count_if(providers.begin(), std::ranges::find(providers, provider),
                    [&](const std::string& name) { return std::ranges::count(kUsual, name) == 0; });
  return kOthers.at(static_cast<std::size_t>(earlier) % kOthers.size());
}

std::optional<double> positive(const Cell& cell) {
  const auto number = as_number(cell);
  return number && std::isfinite(*number) && *number > 0 ? number : std::nullopt;
}

// The least of 1, 2 or 5 times a power of ten that is not below `least`.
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

// The least and greatest position of the points and the guides.
std::pair<double, double> extent(const Plot& plot, const PlotAxis& axis, double PlotPoint::*position) {
  std::vector<double> positions;
  for (const PlotMark& guide : axis.guides) positions.push_back(guide.at);
  for (const PlotSeries& series : plot.series) {
    for (const PlotPoint& point : series.points) positions.push_back(point.*position);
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

void add_device_guides(Plot& plot, const Device& device, bool name_it) {
  const std::string prefix = name_it ? device.id + " " : "";
  if (const auto peak = positive(device.peak_gb_per_s.value_or(0))) {
    plot.y.guides.push_back({*peak, fmt::format("{}peak {} GB/s ({})", prefix,
                                                display_text(*peak, Unit::kGbPerS), device.peak_basis)});
  }
  if (const auto bytes = positive(device.cache_bytes)) {
    plot.x.guides.push_back(
        {std::log10(*bytes), fmt::format("{}cache {}", prefix, display_text(*bytes, Unit::kBytes))});
  }
}

std::string kernel_tip(const Table& kernels, std::size_t row) {
  const auto text = [&](std::string_view key) { return text_at(kernels, row, key); };
  std::string tip =
      fmt::format("{}\n{} on region {}, {}\n{} (modelled) in {} us: {} GB/s", text("label"), text("provider"),
                  text("region"), text("device"), text("bytes"), text("median_us"), text("gb_per_s"));
  if (const auto* note = std::get_if<std::string>(&kernels.at(row, "note"))) tip += "\n" + *note;
  return tip;
}

}  // namespace

Plot comparison_plot(const Table& regions, const std::vector<std::string>& providers) {
  const auto region_count = static_cast<double>(regions.rows.size());
  Plot plot{
      .x = {.title = "Region (#), largest gap first", .low = 0.5, .high = std::max(region_count, 1.0) + 0.5},
      .y = {.title = "Cold device us per call (log)"},
      .column_per_row = true};
  std::size_t left_out = 0;
  for (std::size_t index = 0; index < providers.size(); ++index) {
    PlotSeries series{providers[index], style_of(providers[index], providers)};
    // Providers stand side by side, so that equal times do not hide each other.
    const double shift =
        0.6 * ((static_cast<double>(index) + 0.5) / static_cast<double>(providers.size()) - 0.5);
    for (std::size_t row = 0; row < regions.rows.size(); ++row) {
      const auto text = [&](std::string_view key) { return text_at(regions, row, key); };
      const std::string key = series.provider + "_us";
      if (const auto time_us = positive(regions.at(row, key))) {
        series.points.push_back({static_cast<double>(row + 1) + shift, std::log10(*time_us), row,
                                 text("region"),
                                 fmt::format("#{} {}, {}, {}\n{}: {} us", row + 1, text("region"),
                                             text("direction"), text("source"), series.provider, text(key))});
      } else {
        ++left_out;
      }
    }
    if (!series.points.empty()) plot.series.push_back(std::move(series));
  }
  add_linear_ticks(plot.x, round_step(std::max(1.0, region_count / kMostRegionLabels)));
  fit_logarithmic(plot.y, extent(plot, plot.y, &PlotPoint::y), plain_label);
  plot.caption = "Lower is faster. Equal distances are equal ratios.";
  if (left_out > 0) plot.caption += fmt::format(" Times left out as unknown or zero: {}.", left_out);
  return plot;
}

Plot bandwidth_plot(const Table& kernels, const std::vector<std::string>& providers,
                    const std::vector<Device>& devices) {
  Plot plot{.x = {.title = "Modelled bytes per launch (log)"}, .y = {.title = "GB/s, cold cache"}};
  std::set<std::string> plotted_devices;
  std::vector<std::string> left_out;
  for (const std::string& provider : providers) {
    PlotSeries series{provider, style_of(provider, providers)};
    for (std::size_t row = 0; row < kernels.rows.size(); ++row) {
      const auto bytes = positive(kernels.at(row, "bytes"));
      const auto gb_per_s = positive(kernels.at(row, "gb_per_s"));
      if (!bytes || !gb_per_s || text_at(kernels, row, "provider") != provider) continue;
      series.points.push_back({std::log10(*bytes), *gb_per_s, row, text_at(kernels, row, "region"),
                               kernel_tip(kernels, row), is_known(kernels.at(row, "note"))});
      plotted_devices.insert(text_at(kernels, row, "device"));
    }
    const std::size_t count = kernels.where("provider", provider).rows.size();
    if (series.points.size() < count) {
      left_out.push_back(fmt::format("{} {} of {}", provider, count - series.points.size(), count));
    }
    if (!series.points.empty()) plot.series.push_back(std::move(series));
  }
  for (const Device& device : devices) {
    if (plotted_devices.contains(device.id)) add_device_guides(plot, device, plotted_devices.size() > 1);
  }
  fit_logarithmic(plot.x, extent(plot, plot.x, &PlotPoint::x), bytes_label);
  const double top_gb_per_s = extent(plot, plot.y, &PlotPoint::y).second;
  plot.y.low = -kMarginShare * top_gb_per_s;
  plot.y.high = (1 + 3 * kMarginShare) * top_gb_per_s;  // Room for the label of the peak
  add_linear_ticks(plot.y, round_step(plot.y.high / kMostLinearTicks));
  plot.caption = "Hollow markers and italic figures need care: see their note.";
  if (!left_out.empty()) {
    plot.caption +=
        fmt::format(" Kernels left out for unknown or zero bytes or time: {}.", fmt::join(left_out, ", "));
  }
  return plot;
}

}  // namespace fusescope
