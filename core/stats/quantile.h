#pragma once

#include <optional>
#include <vector>

namespace fusescope {

struct Interval {
  double low = 0;
  double high = 0;
};

// Interpolates linearly between order statistics. Empty input has no quantile.
[[nodiscard]] std::optional<double> quantile(std::vector<double> values, double share);
[[nodiscard]] std::optional<double> median(std::vector<double> values);
[[nodiscard]] std::optional<double> interquartile_range(const std::vector<double>& values);

// The mean of each whole block of `period` values.
[[nodiscard]] std::vector<double> block_means(const std::vector<double>& values, std::size_t period);

// Holds the true median with 99% confidence, whatever the distribution. Needs eight values.
[[nodiscard]] std::optional<Interval> median_interval(std::vector<double> values);

}  // namespace fusescope
