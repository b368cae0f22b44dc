#include "core/regions/compare/sweep_curves.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "core/regions/compare/bandwidth.h"
#include "core/stats/quantile.h"

namespace fusescope {
namespace {

constexpr double kLowShare = 0.2;
constexpr double kHighShare = 0.8;
// A verdict calls times this close the same. Quantile bands are often narrower than that.
constexpr double kLeastLead = 0.02;
constexpr std::size_t kMostCrossingCurves = 16;  // Among more, crossovers are too many to tell anything.
constexpr int kLeastNamedExponent = 12;

std::optional<double> finite(std::optional<double> number) {
  return number && std::isfinite(*number) ? number : std::nullopt;
}

CurvePoint figures_of(const Run& run, const Device* device, const Sweep& sweep, const SweepPoint& source) {
  CurvePoint point{.source = &source, .note = source.note};
  if (!source.status.ok()) return point;
  if (finite(source.value)) point.imported = Spread{*source.value, finite(source.low), finite(source.high)};
  if (source.value > 0 && source.bytes > 0 && sweep.unit == "us")
    point.gb_per_s = Spread{static_cast<double>(*source.bytes) / 1000 / *source.value};
  if (source.samples_ns.empty()) return point;
  const auto us = [&](double share) { return *quantile(source.samples_ns, share) / 1000; };
  const Spread time = point.time_us.emplace(Spread{us(0.5), us(kLowShare), us(kHighShare)});
  if (source.bytes <= 0 || time.low <= 0) return point;

  const double kilobytes = static_cast<double>(*source.bytes) / 1000;
  point.gb_per_s = Spread{kilobytes / time.value, kilobytes / *time.high, kilobytes / *time.low};
  const Bandwidth bandwidth =
      bandwidth_of(run, device, {{.bytes = *source.bytes, .low_bytes = *source.bytes}}, time.value, false);
  point.peak_percent = bandwidth.peak_percent;
  if (bandwidth.note) point.note = (point.note ? *point.note + "; " : "") + *bandwidth.note;
  return point;
}

bool is_clearly_below(const Spread& lower, const Spread& upper, double floor) {
  return lower.high.value_or(lower.value) < upper.low.value_or(upper.value) &&
         upper.value - lower.value > std::max(floor, kLeastLead * std::abs(lower.value));
}

std::string between_text(const SweepCurves& all, double from_x, double to_x) {
  return fmt::format("between {} = {} and {}", all.sweep->x_name, size_text(from_x), size_text(to_x));
}

// Sizes at which neither curve clearly leads decide nothing, so noise between equal curves is no crossover.
void add_crossovers(SweepCurves& all, std::size_t first, std::size_t second) {
  const double floor = all.device != nullptr && !all.is_imported() ? all.device->floor_ns / 1000 : 0;
  std::optional<std::size_t> last_lower;
  double last_x = 0;
  for (const CurvePoint& point : all.curves[first].points) {
    const CurvePoint* other = all.curves[second].at(point.x());
    if (other == nullptr || !(point.*all.compared) || !(other->*all.compared)) continue;
    const Spread& own = *(point.*all.compared);
    const Spread& rival = *(other->*all.compared);
    const bool first_is_lower = is_clearly_below(own, rival, floor);
    if (!first_is_lower && !is_clearly_below(rival, own, floor)) continue;
    const std::size_t lower = first_is_lower ? first : second;
    if (last_lower && *last_lower != lower) {
      // Whether less is better is not known of imported values.
      all.events.push_back(
          {lower, last_lower, last_x, point.x(),
           fmt::format("{} {} {} {}", all.curves[lower].label,
                       all.is_imported() ? "falls below" : "becomes faster than",
                       all.curves[*last_lower].label, between_text(all, last_x, point.x()))});
    }
    last_lower = lower;
    last_x = point.x();
  }
}

std::string schedulers_text(const std::vector<std::string>& schedulers) {
  std::string text;
  for (auto first = schedulers.begin(); first != schedulers.end();) {
    const auto last = std::find_if(first, schedulers.end(), [&](const auto& name) { return name != *first; });
    text +=
        (text.empty() ? "" : " + ") + *first + (last - first > 1 ? fmt::format(" x{}", last - first) : "");
    first = last;
  }
  return text;
}

void add_changes(SweepCurves& all, std::size_t curve) {
  const SweepPoint* counted = nullptr;  // The last points at which each was known
  const SweepPoint* scheduled = nullptr;
  for (const CurvePoint& point : all.curves[curve].points) {
    const SweepPoint& now = *point.source;
    if (!now.status.ok()) continue;
    std::string what;
    double from_x = now.x;
    if (!now.schedulers.empty()) {
      if (scheduled != nullptr && scheduled->schedulers != now.schedulers) {
        what = fmt::format("from {} to {}", schedulers_text(scheduled->schedulers),
                           schedulers_text(now.schedulers));
        from_x = scheduled->x;
      }
      scheduled = &now;
    }
    if (now.kernels) {
      if (counted != nullptr && counted->kernels != now.kernels) {
        what += fmt::format("{}from {} to {} kernel{}", what.empty() ? "" : " and ", *counted->kernels,
                            *now.kernels, now.kernels == 1 ? "" : "s");
        from_x = std::min(from_x, counted->x);
      }
      counted = &now;
    }
    if (what.empty()) continue;
    all.events.push_back(
        {curve, std::nullopt, from_x, now.x,
         fmt::format("{} goes {} {}", all.curves[curve].label, what, between_text(all, from_x, now.x))});
  }
}

void choose_quantities(SweepCurves& all) {
  const auto any = [&](auto has) { return std::ranges::any_of(all.sweep->points, has); };
  const auto has_value = [](const SweepPoint& point) { return point.value.has_value(); };
  const auto has_samples = [](const SweepPoint& point) { return !point.samples_ns.empty(); };
  const auto has_bytes = [](const SweepPoint& point) { return point.bytes > 0; };
  if (!any(has_samples) && (all.sweep->unit || any(has_value))) {
    all.compared = all.headline = &CurvePoint::imported;
    all.headline_unit = all.sweep->unit;
    return;
  }
  const bool lacks_bytes = !any(has_bytes) || any([&](const SweepPoint& point) {
    return has_samples(point) && !has_bytes(point);
  });
  all.headline = lacks_bytes ? &CurvePoint::time_us : &CurvePoint::gb_per_s;
  all.headline_unit = lacks_bytes ? "us" : "GB/s";
}

}  // namespace

const CurvePoint* Curve::at(double x) const {
  const auto found = std::ranges::lower_bound(points, x, {}, &CurvePoint::x);
  return found != points.end() && found->x() == x ? &*found : nullptr;
}

SweepCurves curves_of(const Run& run, const Sweep& sweep) {
  SweepCurves all{.sweep = &sweep, .device = sweep.device ? run.find_device(*sweep.device) : nullptr};
  std::set<double> sizes;
  std::set<std::optional<std::string>> caches;
  for (const SweepPoint& point : sweep.points) {
    if (!std::isfinite(point.x)) continue;
    auto curve = std::ranges::find_if(all.curves, [&](const Curve& known) {
      return known.series == point.series && known.cache == point.cache;
    });
    if (curve == all.curves.end()) curve = all.curves.insert(curve, {point.series, point.cache});
    curve->points.push_back(figures_of(run, all.device, sweep, point));
    sizes.insert(point.x);
    caches.insert(point.cache);
  }
  all.sizes.assign(sizes.begin(), sizes.end());
  choose_quantities(all);
  for (Curve& curve : all.curves) {
    curve.label = curve.series + (caches.size() > 1 && curve.cache ? ", " + *curve.cache : "");
    std::ranges::stable_sort(curve.points, {}, &CurvePoint::x);
  }
  for (std::size_t curve = 0; curve < all.curves.size(); ++curve) {
    add_changes(all, curve);
    for (std::size_t earlier = 0; earlier < curve && all.curves.size() <= kMostCrossingCurves; ++earlier) {
      if (all.curves[earlier].cache == all.curves[curve].cache) add_crossovers(all, earlier, curve);
    }
  }
  std::ranges::stable_sort(all.events, {}, &SweepEvent::to_x);
  return all;
}

std::optional<double> x_at_bytes(const Curve& curve, double bytes) {
  const SweepPoint* before = nullptr;
  for (const CurvePoint& point : curve.points) {
    if (point.source->bytes <= 0) continue;
    const auto to = static_cast<double>(*point.source->bytes);
    if (to == bytes) return point.x();
    const double from = before == nullptr ? to : static_cast<double>(*before->bytes);
    if ((from < bytes) != (to < bytes)) {
      if (before->x <= 0) return std::lerp(before->x, point.x(), (bytes - from) / (to - from));
      // Exact where the bytes are a power of x, as with a side of a square.
      return before->x * std::pow(point.x() / before->x, std::log(bytes / from) / std::log(to / from));
    }
    before = point.source;
  }
  return std::nullopt;
}

std::string size_text(double x) {
  int exponent = 0;
  const bool is_named = std::frexp(x, &exponent) == 0.5 && exponent > kLeastNamedExponent;
  return is_named ? fmt::format("2^{}", exponent - 1) : fmt::format("{}", x);
}

}  // namespace fusescope
