#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/model/run.h"

// The figures of a sweep, and what happens along its curves.
namespace fusescope {

// A median with its 0.2 and 0.8 quantiles, or an imported value with the bounds that its file gave.
struct Spread {
  double value = 0;
  std::optional<double> low;
  std::optional<double> high;
};

// A point whose status is not "ok" has no figures.
struct CurvePoint {
  const SweepPoint* source = nullptr;
  std::optional<Spread> time_us;
  std::optional<Spread> gb_per_s;
  std::optional<Spread> imported;
  std::optional<double> peak_percent;
  std::optional<std::string> note;

  [[nodiscard]] double x() const { return source->x; }
};

using Quantity = std::optional<Spread> CurvePoint::*;

// One series in one cache state.
struct Curve {
  std::string series;
  std::optional<std::string> cache;
  std::string label;               // Names the cache state too, where the sweep has several
  std::vector<CurvePoint> points;  // By rising x

  [[nodiscard]] const CurvePoint* at(double x) const;
};

struct SweepEvent {
  std::size_t curve = 0;
  std::optional<std::size_t> passed_curve;  // Set for a crossover, empty for a change
  double from_x = 0;                        // The last size with the old order, schedulers or kernel count
  double to_x = 0;                          // The first with the new
  std::string text;
};

// Points into the Sweep that it was made from.
struct SweepCurves {
  const Sweep* sweep = nullptr;
  const Device* device = nullptr;
  std::vector<Curve> curves;
  std::vector<double> sizes;                  // Every x, rising
  std::vector<SweepEvent> events;             // By rising to_x
  Quantity compared = &CurvePoint::time_us;   // What crossovers and ratios are about
  Quantity headline = &CurvePoint::gb_per_s;  // Time, if a point has no bytes
  std::optional<std::string> headline_unit;

  [[nodiscard]] bool is_imported() const { return compared == &CurvePoint::imported; }
};

[[nodiscard]] SweepCurves curves_of(const Run& run, const Sweep& sweep);

// The x at which the curve's bytes equal `bytes`. Empty if the curve does not get there.
[[nodiscard]] std::optional<double> x_at_bytes(const Curve& curve, double bytes);

// "2^20" for a large power of two, otherwise the number.
[[nodiscard]] std::string size_text(double x);
}  // namespace fusescope
