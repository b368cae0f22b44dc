#include "core/stats/quantile.h"

#include <algorithm>
#include <boost/math/distributions/binomial.hpp>
#include <cmath>

namespace fusescope {

std::optional<double> quantile(std::vector<double> values, double share) {
  if (values.empty()) return std::nullopt;
  std::ranges::sort(values);
  const double position = share * static_cast<double>(values.size() - 1);
  const auto below = static_cast<std::size_t>(position);
  return std::lerp(values[below], values[std::min(below + 1, values.size() - 1)],
                   position - static_cast<double>(below));
}

std::optional<double> median(std::vector<double> values) { return quantile(std::move(values), 0.5); }

std::optional<double> interquartile_range(const std::vector<double>& values) {
  if (values.empty()) return std::nullopt;
  return *quantile(values, 0.75) - *quantile(values, 0.25);
}

std::optional<Interval> median_interval(std::vector<double> values) {
  constexpr double kTailProbability = 0.005;
  const boost::math::binomial below_median(static_cast<double>(values.size()), 0.5);
  if (values.empty() || boost::math::cdf(below_median, 0) > kTailProbability) return std::nullopt;
  // Boost rounds a lower quantile down, so the interval errs on the wide side.
  const auto trimmed = static_cast<std::size_t>(boost::math::quantile(below_median, kTailProbability));
  std::ranges::sort(values);
  return Interval{values[trimmed], values[values.size() - 1 - trimmed]};
}

}  // namespace fusescope
