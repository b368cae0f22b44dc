#include "core/stats/verdict.h"

#include <algorithm>
#include <cmath>

#include "core/stats/quadrature.h"

namespace fusescope {
namespace {

// Two builds of one kernel differ by about this much through memory placement alone.
constexpr double kLeastRealDifference = 0.01;
constexpr double kGreatestSameDifference = 0.02;

// The errors of the two medians are independent, so on a logarithmic scale they add in quadrature.
Interval ratio_interval(double subject, const Interval& subjects, double rival, const Interval& rivals) {
  const double down = in_quadrature(std::log(subject / subjects.low), std::log(rivals.high / rival));
  const double up = in_quadrature(std::log(subjects.high / subject), std::log(rival / rivals.low));
  return {subject / rival * std::exp(-down), subject / rival * std::exp(up)};
}

}  // namespace

std::optional<Verdict> judge(const std::vector<double>& subject_ns, const std::vector<double>& rival_ns,
                             double floor_ns) {
  if (subject_ns.empty() || rival_ns.empty()) return std::nullopt;
  Verdict verdict;
  const double subject_median_ns = *median(subject_ns);
  const double rival_median_ns = *median(rival_ns);
  if (rival_median_ns > 0) verdict.ratio = subject_median_ns / rival_median_ns;

  const auto subject = median_interval(subject_ns);
  const auto rival = median_interval(rival_ns);
  if (!subject || !rival || subject->low <= 0 || rival->low <= 0) return verdict;
  const Interval ratio = ratio_interval(subject_median_ns, *subject, rival_median_ns, *rival);
  verdict.ratio_interval = ratio;

  const double floor = floor_ns / rival_median_ns;
  if (ratio.high < 1 - std::max(floor, kLeastRealDifference)) {
    verdict.word = Ruling::kFaster;
  } else if (ratio.low > 1 + std::max(floor, kLeastRealDifference)) {
    verdict.word = Ruling::kSlower;
  } else if (std::max(ratio.high - 1, 1 - ratio.low) <= std::max(floor, kGreatestSameDifference)) {
    verdict.word = Ruling::kSame;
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
