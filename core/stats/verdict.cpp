#include "core/stats/verdict.h"

#include <algorithm>

namespace fusescope {
namespace {

// Two builds of one kernel differ by about this much through memory placement alone.
constexpr double kLeastRealDifference = 0.01;
constexpr double kGreatestSameDifference = 0.02;

bool firmly_below(const Interval& quick, const Interval& slow, double floor_ns) {
  return slow.low - quick.high > std::max(floor_ns, kLeastRealDifference * quick.high);
}

}  // namespace

std::optional<Verdict> judge(const std::vector<double>& subject_ns, const std::vector<double>& rival_ns,
                             double floor_ns) {
  if (subject_ns.empty() || rival_ns.empty()) return std::nullopt;
  Verdict verdict{.word = "undecided"};
  const double rival_median_ns = *median(rival_ns);
  if (rival_median_ns > 0) verdict.ratio = *median(subject_ns) / rival_median_ns;

  const auto subject = median_interval(subject_ns);
  const auto rival = median_interval(rival_ns);
  if (!subject || !rival) return verdict;
  if (rival->low > 0) verdict.ratio_interval = {subject->low / rival->high, subject->high / rival->low};

  const double widest_difference_ns = std::max(subject->high - rival->low, rival->high - subject->low);
  if (firmly_below(*subject, *rival, floor_ns)) {
    verdict.word = "faster";
  } else if (firmly_below(*rival, *subject, floor_ns)) {
    verdict.word = "slower";
  } else if (widest_difference_ns <= std::max(floor_ns, kGreatestSameDifference * rival_median_ns)) {
    verdict.word = "same";
  }
  return verdict;
}

bool is_precise(const std::vector<double>& samples_ns, double precision, double floor_ns) {
  const auto interval = median_interval(samples_ns);
  if (!interval) return false;
  const double half_width_ns = (interval->high - interval->low) / 2;
  return half_width_ns <= std::max(precision * *median(samples_ns), floor_ns / 2);
}

}  // namespace fusescope
