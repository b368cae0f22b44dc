#pragma once

#include <optional>
#include <vector>

#include "core/model/names.h"
#include "core/stats/quantile.h"

namespace fusescope {

// Two sets of samples give kSlower, kFaster, kUndecided or kSame. A diff has them all, and sorts in this
// order.
enum class Ruling : std::uint8_t {
  kFailed,
  kLost,
  kSlower,
  kFaster,
  kFixed,
  kResized,
  kAdded,
  kRemoved,
  kChanged,
  kUndecided,
  kSame
};
constexpr auto names_of(Ruling /*unused*/) {
  return name_list("failed", "lost", "slower", "faster", "fixed", "resized", "added", "removed", "changed",
                   "undecided", "same");
}

[[nodiscard]] inline bool is_firm_gap(Ruling word) {
  return word == Ruling::kSlower || word == Ruling::kFaster;
}

struct Verdict {
  Ruling word = Ruling::kUndecided;  // Said of the subject
  std::optional<double> ratio;
  std::optional<Interval> ratio_interval;
};

// Empty if either side has no samples. `floor_ns` is the least difference that the timer can show.
[[nodiscard]] std::optional<Verdict> judge(const std::vector<double>& subject_ns,
                                           const std::vector<double>& rival_ns, double floor_ns);

// Whether the median is known to within `precision` of itself, or to within half the floor.
[[nodiscard]] bool is_precise(const std::vector<double>& samples_ns, double precision, double floor_ns);

}  // namespace fusescope
