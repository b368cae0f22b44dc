#include "core/tune/agreement.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "core/model/strings.h"
#include "core/stats/quadrature.h"

namespace fusescope {
namespace {

constexpr double kExactTolerance = 1e-9;
constexpr double kWideTolerance = 5e-3;
constexpr double kNarrowTolerance = 5e-2;
// Adam's first steps follow only the sign of a gradient, which rounding flips where that is near 0.
constexpr double kWeightChangeFactor = 5;
constexpr double kNudgeFactor = 3;
// A gradient that should be 0, such as that of a key's bias, is all rounding.
constexpr double kLeastShareOfTypical = 0.1;
constexpr double kTiny = 1e-30;

struct Worst {
  double error = 0;
  std::string what;
};

double distance(const std::vector<double>& sums, const std::vector<double>& others) {
  double length = 0;
  for (std::size_t place = 0; place < sums.size(); ++place)
    length = in_quadrature(length, sums[place] - (place < others.size() ? others[place] : 0));
  return length;
}

double per_value(double length, const Sketch& sketch) {
  return length / std::sqrt(std::max(1.0, static_cast<double>(sketch.count)));
}

Worst worst_of(const Sketches& actual, const Sketches& expected, const std::string& group) {
  std::map<std::string_view, const Sketch*> by_name;
  for (const Sketch& sketch : actual) {
    if (sketch.group == group) by_name[sketch.name] = &sketch;
  }
  std::vector<std::pair<const Sketch*, const Sketch*>> pairs;
  std::vector<double> sizes;
  // Calls that a plan makes itself, in its first steps, are not seen.
  const bool may_lack = group == "output";
  for (const Sketch& sketch : expected) {
    if (sketch.group != group || (may_lack && !by_name.contains(sketch.name))) continue;
    const auto found = by_name.extract(sketch.name);
    if (!found || found.mapped()->form != sketch.form || found.mapped()->not_finite != sketch.not_finite)
      return {INFINITY, fmt::format("{} {}", group, sketch.name)};
    pairs.emplace_back(found.mapped(), &sketch);
    sizes.push_back(per_value(distance(sketch.sums, {}), sketch));
  }
  if (!may_lack && !by_name.empty()) return {INFINITY, fmt::format("{} {}", group, by_name.begin()->first)};

  if (group == kWeightChangeGroup) {
    double apart = 0;
    double size = kTiny;
    for (const auto& [own, right] : pairs) {
      apart = in_quadrature(apart, distance(own->sums, right->sums));
      size = in_quadrature(size, distance(right->sums, {}));
    }
    return {apart / size, "the change of the weights"};
  }
  Worst worst;
  std::vector<double> sorted = sizes;
  std::ranges::sort(sorted);
  const double floor = sorted.empty() ? 0 : kLeastShareOfTypical * sorted[(sorted.size() - 1) / 2];
  for (std::size_t place = 0; place < pairs.size(); ++place) {
    const auto& [own, right] = pairs[place];
    const double error =
        per_value(distance(own->sums, right->sums), *right) / std::max({sizes[place], floor, kTiny});
    if (error > worst.error) worst = {error, fmt::format("{} {}", group, right->name)};
  }
  return worst;
}

double tolerance_of(std::string_view group, bool is_narrow) {
  if (group == kBatchGroup || group == kFirstWeightGroup) return kExactTolerance;
  return (is_narrow ? kNarrowTolerance : kWideTolerance) *
         (group == kWeightChangeGroup ? kWeightChangeFactor : 1);
}

std::string failure_text(const Worst& worst, double tolerance) {
  if (std::isinf(worst.error))
    return worst.what +
           " is missing on one side, or differs in its shape, dtype or values that are not finite";
  if (tolerance <= kExactTolerance) return worst.what + " differs";
  return fmt::format("{} is off by {:.2f}% of its size, and {:.1f}% is allowed", worst.what,
                     100 * worst.error, 100 * tolerance);
}

}  // namespace

FUSESCOPE_DEFINE_JSON(Sketch, group, name, form, count, not_finite, sums)

const GroupAgreement* Agreement::find(std::string_view group) const {
  const auto found = std::ranges::find(groups, group, &GroupAgreement::group);
  return found == groups.end() ? nullptr : &*found;
}

Agreement agreement_of(const Sketches& actual, const Sketches& expected, bool is_narrow,
                       const Sketches* nudged) {
  is_narrow |= std::ranges::any_of(expected, [](const Sketch& sketch) {
    return contains_any(sketch.form, {"float16", "float8"});
  });
  Agreement agreement;
  for (const Sketches* side : {&expected, &actual}) {
    for (const Sketch& sketch : *side) {
      if (agreement.find(sketch.group) == nullptr) agreement.groups.push_back({sketch.group});
    }
  }
  for (GroupAgreement& own : agreement.groups) {
    const Worst worst = worst_of(actual, expected, own.group);
    double tolerance = tolerance_of(own.group, is_narrow);
    if (nudged != nullptr && own.group != kFirstWeightGroup)
      tolerance = std::max(tolerance, kNudgeFactor * worst_of(*nudged, expected, own.group).error);
    own.error = worst.error;
    own.is_telling = tolerance < 1;
    if (own.is_telling ? worst.error > tolerance : std::isinf(worst.error) && !std::isinf(tolerance))
      own.failure = failure_text(worst, tolerance);
    agreement.largest = std::max(agreement.largest, own.error);
    if (!agreement.failure) agreement.failure = own.failure;
  }
  return agreement;
}

}  // namespace fusescope
