#include "core/tune/agreement.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "core/model/strings.h"
#include "core/stats/quadrature.h"
#include "core/stats/quantile.h"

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

constexpr double kLeastSizeTolerance = 0.1;
constexpr double kMostSizeTolerance = 0.5;
constexpr double kMostUncheckedShare = 0.1;

// As shares of the expected tensor's size.
struct Difference {
  std::string what;
  double error = 0;  // Infinite if the forms or the finite values differ
  double size_error = 0;
  bool is_of_first_step = true;
};
using Differences = std::vector<Difference>;

double distance(const std::vector<double>& sums, const std::vector<double>& others) {
  double length = 0;
  for (std::size_t place = 0; place < sums.size(); ++place)
    length = in_quadrature(length, sums[place] - (place < others.size() ? others[place] : 0));
  return length;
}

double per_value(double length, const Sketch& sketch) {
  return length / std::sqrt(std::max(1.0, static_cast<double>(sketch.count)));
}

using SketchPairs = std::vector<std::pair<const Sketch*, const Sketch*>>;

// Of all weights together, up to each step that has them.
Differences weight_changes(const SketchPairs& pairs) {
  struct Lengths {
    double apart = 0;
    double right = kTiny;
    double own = 0;
  };
  std::map<std::int64_t, Lengths> by_step;
  for (const auto& [own, right] : pairs) {
    Lengths& lengths = by_step[right->step];
    lengths = {in_quadrature(lengths.apart, distance(own->sums, right->sums)),
               in_quadrature(lengths.right, distance(right->sums, {})),
               in_quadrature(lengths.own, distance(own->sums, {}))};
  }
  Differences differences;
  for (const auto& [step, lengths] : by_step) {
    differences.push_back({fmt::format("the change of the weights up to step {}", step),
                           lengths.apart / lengths.right, std::abs(lengths.own / lengths.right - 1),
                           step == 1});
  }
  return differences;
}

Differences differences_of(const Sketches& actual, const Sketches& expected, const std::string& group) {
  std::map<std::string_view, const Sketch*> by_name;
  for (const Sketch& sketch : actual) {
    if (sketch.group == group) by_name[sketch.name] = &sketch;
  }
  SketchPairs pairs;
  std::vector<double> sizes;
  // Calls that a plan makes itself, in its first steps, are not seen.
  const bool may_lack = group == "output";
  for (const Sketch& sketch : expected) {
    if (sketch.group != group || (may_lack && !by_name.contains(sketch.name))) continue;
    const auto found = by_name.extract(sketch.name);
    if (!found || found.mapped()->form != sketch.form || found.mapped()->not_finite != sketch.not_finite)
      return {{fmt::format("{} {}", group, sketch.name), INFINITY}};
    pairs.emplace_back(found.mapped(), &sketch);
    sizes.push_back(per_value(distance(sketch.sums, {}), sketch));
  }
  if (!may_lack && !by_name.empty()) return {{fmt::format("{} {}", group, by_name.begin()->first), INFINITY}};

  if (group == kWeightChangeGroup) return weight_changes(pairs);
  Differences differences;
  std::vector<double> sorted = sizes;
  std::ranges::sort(sorted);
  const double floor = sorted.empty() ? 0 : kLeastShareOfTypical * sorted[(sorted.size() - 1) / 2];
  for (std::size_t place = 0; place < pairs.size(); ++place) {
    const auto& [own, right] = pairs[place];
    const double size = std::max({sizes[place], floor, kTiny});
    differences.push_back({fmt::format("{} {}", group, right->name),
                           per_value(distance(own->sums, right->sums), *right) / size,
                           per_value(std::abs(own->norm - right->norm), *right) / size, right->step == 1});
  }
  return differences;
}

Difference worst_of(const Differences& differences) {
  return differences.empty() ? Difference() : std::ranges::max(differences, {}, &Difference::error);
}

double tolerance_of(std::string_view group, bool is_narrow) {
  if (group == kBatchGroup || group == kFirstWeightGroup) return kExactTolerance;
  return (is_narrow ? kNarrowTolerance : kWideTolerance) *
         (group == kWeightChangeGroup ? kWeightChangeFactor : 1);
}

std::string failure_text(const Difference& worst, double tolerance) {
  if (std::isinf(worst.error))
    return worst.what +
           " is missing on one side, or differs in its shape, dtype or values that are not finite";
  if (tolerance <= kExactTolerance) return worst.what + " differs";
  return fmt::format("{} is off by {:.2f}% of its size, and {:.1f}% is allowed", worst.what,
                     100 * worst.error, 100 * tolerance);
}

// Among those of the first step, or among the later ones.
double typical(const Differences& differences, bool is_of_first_step, double Difference::*member,
               double share) {
  std::vector<double> values;
  for (const Difference& own : differences) {
    if (own.is_of_first_step == is_of_first_step) values.push_back(own.*member);
  }
  return quantile(values, share).value_or(0);
}

// In a deep net with batch norm, one rounding turns many gradients by as much as a fault would. It leaves
// their sizes alone, and those of the last layers altogether. So each tensor gets a tolerance of its own.
// Later steps may lie apart altogether, so only the first has to tell.
void judge_each(GroupAgreement& group, const Differences& actual, const Differences& nudged, double least) {
  group.error = 0;
  for (const bool is_of_first_step : {true, false}) {
    const double usual_error = typical(nudged, is_of_first_step, &Difference::error, 0.5);
    const double usual_size_error = typical(nudged, is_of_first_step, &Difference::size_error, 0.95);
    double all = 0;
    double unchecked = 0;
    for (std::size_t place = 0; place < actual.size() && !group.failure; ++place) {
      Difference own = actual[place];
      if (own.is_of_first_step != is_of_first_step) continue;
      ++all;
      double tolerance = std::max(least, kNudgeFactor * std::max(nudged[place].error, usual_error));
      if (tolerance >= 1) {
        own = {"the size of " + own.what, own.size_error};
        tolerance = std::max(kLeastSizeTolerance,
                             kNudgeFactor * std::max(nudged[place].size_error, usual_size_error));
        unchecked += tolerance > kMostSizeTolerance ? 1 : 0;
        if (tolerance > kMostSizeTolerance) continue;
        group.is_by_size = true;
      }
      group.error = std::max(group.error, own.error);
      if (own.error > tolerance) group.failure = failure_text(own, tolerance);
    }
    const bool is_telling = unchecked <= kMostUncheckedShare * all;
    (is_of_first_step ? group.is_telling : group.is_telling_later) = is_telling;
  }
}

void judge_group(GroupAgreement& group, const Differences& actual, const Differences& nudged, double least) {
  const Difference worst = worst_of(actual);
  const double chance = kNudgeFactor * worst_of(nudged).error;
  group.error = worst.error;
  if (std::isinf(chance) || (least <= kExactTolerance && chance > least)) {
    group.is_telling = false;
  } else if (chance >= 1 && !std::isinf(worst.error) && actual.size() == nudged.size()) {
    judge_each(group, actual, nudged, least);
  } else if (worst.error > std::max(least, std::min(chance, 1.0))) {
    group.failure = failure_text(worst, std::max(least, chance));
  }
}

}  // namespace

FUSESCOPE_DEFINE_JSON(Sketch, group, name, form, count, not_finite, sums, norm, step)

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
    const bool is_nudged = nudged != nullptr && own.group != kFirstWeightGroup;
    judge_group(own, differences_of(actual, expected, own.group),
                is_nudged ? differences_of(*nudged, expected, own.group) : Differences(),
                tolerance_of(own.group, is_narrow));
    if (!agreement.failure) agreement.failure = own.failure;
  }
  return agreement;
}

}  // namespace fusescope
