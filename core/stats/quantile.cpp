#include "core/stats/quantile.h"

#include <algorithm>
#include <boost/math/distributions/binomial.hpp>
#include <cmath>
#include <map>

namespace fusescope {
namespace {

// At each end. Boost rounds a lower quantile down, so the interval errs on the wide side.
std::optional<std::size_t> values_outside_interval(std::size_t count) {
  constexpr double kTailProbability = 0.005;
  const boost::math::binomial below_median(static_cast<double>(count), 0.5);
  if (count == 0 || boost::math::cdf(below_median, 0) > kTailProbability) return std::nullopt;
  return static_cast<std::size_t>(boost::math::quantile(below_median, kTailProbability));
}

}  // namespace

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
  // The binomial's quantile takes far longer than the sort.
  thread_local std::map<std::size_t, std::optional<std::size_t>> trimmed_by_count;
  const auto [entry, is_new] = trimmed_by_count.try_emplace(values.size());
  if (is_new) entry->second = values_outside_interval(values.size());
  if (!entry->second) return std::nullopt;
  const std::size_t trimmed = *entry->second;
  std::ranges::sort(values);
  return Interval{values[trimmed], values[values.size() - 1 - trimmed]};
}

std::vector<double> block_means(const std::vector<double>& values, std::size_t period) {
  std::vector<double> means(values.size() / period);
  for (std::size_t place = 0; place < means.size() * period; ++place)
    means[place / period] += values[place] / static_cast<double>(period);
  return means;
}

}  // namespace fusescope
