#include "core/pages/sweep_plot.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "core/pages/colors.h"
#include "core/pages/plot_parts.h"

namespace fusescope {
namespace {

constexpr double kMostSizeLabels = 11;

class SweepPlotter {
 public:
  SweepPlotter(const SweepCurves& all, const SweepMode& mode, std::optional<std::pair<double, double>> zoom)
      : all_(all), mode_(mode), zoom_(zoom) {
    // Evenly spaced sizes, or a size of 0, call for a linear axis.
    const std::vector<double>& sizes = all.sizes;
    const bool is_even = sizes.size() > 3 && sizes[1] - sizes[0] == sizes.back() - sizes[sizes.size() - 2];
    log_x_ = !sizes.empty() && sizes.front() > 0 && !is_even;
    for (const Curve& curve : all.curves) {
      if (std::ranges::count(names_, curve.series) == 0) names_.push_back(curve.series);
    }
  }

  Plot plot(const std::set<std::size_t>& hidden) {
    plot_.x.title = all_.sweep->x_name + (log_x_ ? " (log)" : "");
    plot_.y.title = mode_.title + (mode_.logarithmic ? " (log)" : "");
    for (std::size_t index = 0; index < all_.curves.size(); ++index)
      add_series(all_.curves[index], hidden.contains(index));
    for (const SweepEvent& event : all_.events) {
      if (!hidden.contains(event.curve) && !hidden.contains(event.passed_curve.value_or(event.curve)))
        add_event(event);
    }
    fit_sizes();
    add_guides();
    const auto [least, most] = extent(plot_, plot_.y, &PlotPoint::y);
    const double room = plot_.y.guides.empty() && plot_.events.empty() ? 0 : 0.04 * (most - least);
    mode_.logarithmic ? fit_logarithmic(plot_.y, {least, most + room}, plain_label)
                      : fit_linear(plot_.y, {least, most});
    plot_.caption =
        all_.is_imported() ? "" : "Bands span the 0.2 to 0.8 quantiles. Hollow markers have a note. ";
    plot_.caption += "A cross marks a crossover, and a pointer a change of scheduler or kernel count.";
    if (left_out_ > 0)
      plot_.caption += fmt::format(" Points left out as skipped, failed or not above 0: {}.", left_out_);
    return std::move(plot_);
  }

 private:
  [[nodiscard]] double x_at(double x) const { return log_x_ ? std::log2(x) : x; }
  [[nodiscard]] double y_at(double y) const { return mode_.logarithmic ? std::log10(y) : y; }
  [[nodiscard]] bool is_in_view(double at) const {
    return !zoom_ || (at >= zoom_->first && at <= zoom_->second);
  }

  [[nodiscard]] std::optional<Spread> spread_at(const Curve& curve, double x) const {
    const CurvePoint* point = curve.at(x);
    std::optional<Spread> spread = point == nullptr ? std::nullopt : point->*mode_.quantity;
    if (spread && mode_.baseline) {
      const auto base = std::ranges::find_if(all_.curves, [&](const Curve& other) {
        return other.series == mode_.baseline && other.cache == curve.cache;
      });
      const CurvePoint* divisor = base == all_.curves.end() ? nullptr : base->at(x);
      if (divisor == nullptr || !(divisor->*mode_.quantity)) return std::nullopt;
      const double by = (divisor->*mode_.quantity)->value;
      spread = Spread{spread->value / by, spread->low.value_or(spread->value) / by,
                      spread->high.value_or(spread->value) / by};
    }
    return spread && std::isfinite(y_at(spread->value)) ? spread : std::nullopt;
  }

  [[nodiscard]] std::string tip_of(const Curve& curve, const CurvePoint& point, const Spread& spread) const {
    std::string tip = fmt::format("{}, {} = {}\n{}: {:.5g}", curve.label, all_.sweep->x_name,
                                  size_text(point.x()), mode_.title, spread.value);
    if (spread.low && spread.high) tip += fmt::format(" ({:.5g} to {:.5g})", *spread.low, *spread.high);
    return point.note ? tip + "\n" + *point.note : tip;
  }

  void add_series(const Curve& curve, bool hidden) {
    static const std::array<std::vector<double>, 4> kDashes{{{}, {6, 3}, {2, 3}, {8, 3, 2, 3}}};
    const std::size_t place = std::ranges::find(names_, curve.series) - names_.begin();
    const bool is_second_cache = curve.label != curve.series && curve.cache == kWarm;
    PlotSeries& series = plot_.series.emplace_back(
        PlotSeries{curve.label,
                   style_of(curve.series, names_),
                   {},
                   true,
                   kDashes.at((place / 4 * 2 + (is_second_cache ? 1 : 0)) % kDashes.size())});
    std::vector<PlotPoint> upper;
    bool follows_gap = false;
    for (const CurvePoint& point : curve.points) {
      const double x = x_at(point.x());
      if (hidden || !is_in_view(x)) continue;
      const std::optional<Spread> spread = spread_at(curve, point.x());
      if (spread) {
        const double y = y_at(spread->value);
        const auto bound = [&](std::optional<double> value) {
          return value && std::isfinite(y_at(*value)) ? y_at(*value) : y;
        };
        series.points.push_back(
            {x, y, std::nullopt, tip_of(curve, point, *spread), point.note.has_value(), follows_gap});
        series.band.push_back({x, bound(spread->low)});
        upper.push_back({x, bound(spread->high)});
      }
      follows_gap = !spread;
      left_out_ += spread ? 0 : 1;
    }
    series.band.insert(series.band.end(), upper.rbegin(), upper.rend());
  }

  // A crossover is drawn where the two lines meet.
  void add_event(const SweepEvent& event) {
    const Curve& curve = all_.curves[event.curve];
    const auto to = spread_at(curve, event.to_x);
    if (!to || !is_in_view(x_at(event.to_x))) return;
    PlotEvent mark{x_at(event.to_x), y_at(to->value), event.passed_curve.has_value(), event.text};
    if (event.passed_curve) {
      const Curve& other = all_.curves[*event.passed_curve];
      const auto from = spread_at(curve, event.from_x);
      const auto other_from = spread_at(other, event.from_x);
      const auto other_to = spread_at(other, event.to_x);
      if (!from || !other_from || !other_to || !is_in_view(x_at(event.from_x))) return;
      const double before = std::abs(y_at(from->value) - y_at(other_from->value));
      const double share = before / (before + std::abs(mark.y - y_at(other_to->value)));
      mark.x = std::lerp(x_at(event.from_x), mark.x, share);
      mark.y = std::lerp(y_at(from->value), mark.y, share);
    }
    if (std::isfinite(mark.x)) plot_.events.push_back(std::move(mark));
  }

  void fit_sizes() {
    PlotAxis& axis = plot_.x;
    std::vector<double> shown;
    std::ranges::copy_if(all_.sizes, std::back_inserter(shown),
                         [&](double x) { return is_in_view(x_at(x)); });
    if (shown.empty()) return;
    const double span = x_at(shown.back()) - x_at(shown.front());
    const double margin = span > 0 ? 0.03 * span : std::max(1.0, std::abs(x_at(shown.front())) / 10);
    axis.low = x_at(shown.front()) - margin;
    axis.high = x_at(shown.back()) + margin;
    for (const double x : shown) {
      if (axis.ticks.empty() || x_at(x) - axis.ticks.back().at >= span / kMostSizeLabels)
        axis.ticks.push_back({x_at(x), size_text(x)});
    }
  }

  void add_guides() {
    const Device* device = all_.device;
    if (device == nullptr) return;
    if (mode_.quantity == &CurvePoint::gb_per_s && device->peak_gb_per_s > 0) {
      plot_.y.guides.push_back(
          {y_at(*device->peak_gb_per_s),
           fmt::format("peak {:.0f} GB/s ({})", *device->peak_gb_per_s, device->peak_basis)});
    }
    const auto x = all_.curves.empty()
                       ? std::nullopt
                       : x_at_bytes(all_.curves.front(), static_cast<double>(device->cache_bytes));
    if (x && x_at(*x) > plot_.x.low && x_at(*x) < plot_.x.high) {
      plot_.x.guides.push_back({x_at(*x), (device->id == "cpu" ? "cache " : "L2 ") +
                                              display_text(device->cache_bytes, Unit::kBytes)});
    }
  }

  const SweepCurves& all_;
  const SweepMode& mode_;
  std::optional<std::pair<double, double>> zoom_;
  std::vector<std::string> names_;
  bool log_x_ = false;
  int left_out_ = 0;
  Plot plot_;
};

}  // namespace

std::vector<SweepMode> sweep_modes(const SweepCurves& curves) {
  std::vector<SweepMode> modes;
  const std::string compared = curves.is_imported() ? curves.headline_unit.value_or("Value") : "Time, us";
  if (curves.headline == &CurvePoint::gb_per_s) {
    modes = {{"GB/s", curves.headline, std::nullopt, false}, {"GB/s", curves.headline}};
  }
  if (curves.is_imported()) modes.push_back({compared, curves.compared, std::nullopt, false});
  modes.push_back({compared, curves.compared});
  const auto has_bytes = [](const SweepPoint& point) { return point.bytes > 0; };
  if (curves.is_imported() && std::ranges::any_of(curves.sweep->points, has_bytes))
    modes.push_back({"GB/s", &CurvePoint::gb_per_s, std::nullopt, false});
  for (const Curve& curve : curves.curves) {
    if (curves.curves.size() == 1 || std::ranges::count(modes, curve.series, &SweepMode::baseline) > 0)
      continue;
    modes.push_back({(curves.is_imported() ? "Ratio to " : "Time over that of ") + curve.series,
                     curves.compared, curve.series});
  }
  return modes;
}

Plot sweep_plot(const SweepCurves& curves, const SweepMode& mode, const std::set<std::size_t>& hidden,
                std::optional<std::pair<double, double>> zoom) {
  return SweepPlotter(curves, mode, zoom).plot(hidden);
}

}  // namespace fusescope
