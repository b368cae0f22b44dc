#include "core/pages/plot.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "core/pages/colors.h"
#include "core/pages/plot_parts.h"
#include "core/views/cells.h"
#include "core/views/wording.h"

namespace fusescope {
namespace {

constexpr double kMostRegionLabels = 18;

std::optional<double> positive(const Cell& cell) {
  const auto number = as_number(cell);
  return number && std::isfinite(*number) && *number > 0 ? number : std::nullopt;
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
  std::string tip = text("label") + "\n";
  if (is_known(kernels.at(row, "region")))
    tip += fmt::format("{} on {} ({}), ", text("provider"), text("region_name"), text("region"));
  tip += fmt::format("{}\n{} (modelled) in {}: {} GB/s", text("device"), text("bytes"),
                     text_with_unit(kernels.at(row, "median_us"), Unit::kMicroseconds), text("gb_per_s"));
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
                                 fmt::format("#{} {} ({}), {}\n{}: {}", row + 1, text("name"), text("region"),
                                             text("source"), series.provider, time_text(*time_us))});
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

Plot bandwidth_plot(const Table& kernels, const std::vector<Device>& devices) {
  Plot plot{.x = {.title = "Modelled bytes per launch (log)"}, .y = {.title = "GB/s"}};
  std::set<std::string> plotted_devices;
  std::vector<std::string> providers;
  std::vector<std::size_t> counts;
  for (std::size_t row = 0; row < kernels.rows.size(); ++row) {
    const std::string context = text_at(kernels, row, "context");
    if (context == name_of(Context::kStep)) continue;
    const std::string provider =
        is_known(kernels.at(row, "provider")) ? text_at(kernels, row, "provider") : context;
    const std::size_t index = std::ranges::find(providers, provider) - providers.begin();
    if (index == providers.size()) {
      providers.push_back(provider);
      plot.series.push_back({provider, style_of(provider, providers)});
      counts.push_back(0);
    }
    ++counts[index];
    const auto bytes = positive(kernels.at(row, "bytes"));
    const auto gb_per_s = positive(kernels.at(row, "gb_per_s"));
    if (!bytes || !gb_per_s) continue;
    plot.series[index].points.push_back(
        {std::log10(*bytes), *gb_per_s, row, kernel_tip(kernels, row), is_known(kernels.at(row, "note"))});
    plotted_devices.insert(text_at(kernels, row, "device"));
  }
  std::vector<std::string> left_out;
  for (std::size_t index = 0; index < providers.size(); ++index) {
    const std::size_t missing = counts[index] - plot.series[index].points.size();
    if (missing > 0) left_out.push_back(fmt::format("{} {} of {}", providers[index], missing, counts[index]));
  }
  std::erase_if(plot.series, [](const PlotSeries& series) { return series.points.empty(); });
  for (const Device& device : devices) {
    if (plotted_devices.contains(device.id)) add_device_guides(plot, device, plotted_devices.size() > 1);
  }
  fit_logarithmic(plot.x, extent(plot, plot.x, &PlotPoint::x), bytes_label);
  fit_linear(plot.y, extent(plot, plot.y, &PlotPoint::y));
  plot.caption = "Hollow markers and italic figures need care: see their note.";
  if (!left_out.empty()) {
    plot.caption +=
        fmt::format(" Kernels left out for unknown or zero bytes or time: {}.", fmt::join(left_out, ", "));
  }
  return plot;
}

Plot scatter_plot(std::span<const Comparison> comparisons, const std::string& x_provider,
                  const std::string& y_provider, std::string_view kind) {
  Plot plot{.x = {.title = x_provider + ", us (log)"},
            .y = {.title = y_provider + ", us (log)"},
            .has_diagonal = true,
            .caption = fmt::format("Above the line, {} is faster.", x_provider)};
  PlotSeries series{"regions", style_of(y_provider, {})};
  for (std::size_t row = 0; row < comparisons.size(); ++row) {
    const auto us_of = [&](const std::string& provider) {
      const Measurement* measurement = comparisons[row].find(provider);
      return measurement == nullptr ? 0 : median_us(*measurement, kind).value_or(0);
    };
    const double x_us = us_of(x_provider);
    const double y_us = us_of(y_provider);
    if (x_us > 0 && y_us > 0)
      series.points.push_back(
          {std::log10(x_us), std::log10(y_us), row,
           fmt::format("#{} {}\n{}: {}\n{}: {}", row + 1, region_title(*comparisons[row].region), x_provider,
                       time_text(x_us), y_provider, time_text(y_us))});
  }
  if (const std::size_t left_out = comparisons.size() - series.points.size())
    plot.caption += fmt::format(" Regions left out for lack of a time: {}.", left_out);
  if (!series.points.empty()) plot.series.push_back(std::move(series));
  const auto [x_low, x_high] = extent(plot, plot.x, &PlotPoint::x);
  const auto [y_low, y_high] = extent(plot, plot.y, &PlotPoint::y);
  for (PlotAxis* axis : {&plot.x, &plot.y})
    fit_logarithmic(*axis, {std::min(x_low, y_low), std::max(x_high, y_high)}, plain_label);
  return plot;
}

}  // namespace fusescope
