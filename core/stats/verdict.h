#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "core/stats/quantile.h"

namespace fusescope {

struct Verdict {
  std::string_view word;  // "faster", "slower", "same" or "undecided", said of the subject
  std::optional<double> ratio;
  std::optional<Interval> ratio_interval;
};

// Empty if either side has no samples. `floor_ns` is the least difference that the timer can show.
[[nodiscard]] std::optional<Verdict> judge(const std::vector<double>& subject_ns,
                                           const std::vector<double>& rival_ns, double floor_ns);

// Whether the median is known to within `precision` of itself, or to within half the floor.
[[nodiscard]] bool is_precise(const std::vector<double>& samples_ns, double precision, double floor_ns);

}  // namespace fusescope
