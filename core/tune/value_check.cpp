#include "core/tune/value_check.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "core/model/strings.h"
#include "core/ops/peaks.h"
#include "core/plan/switches.h"

namespace fusescope {
namespace {

using Outcome = CheckedValues::Verdict;

// Half the gap between two neighbours in bfloat16, and a few gaps in float32.
constexpr double kNarrowNudge = 0x1p-9;
constexpr double kWideNudge = 0x1p-21;
constexpr double kFinestPercent = 0.001;

// Of the switches that are not in `but`. A plan's recorded choices can change compilers, and so redraw.
bool has_switch_that(bool Switch::*trait, const Uses& uses, const Uses& but = {}) {
  return std::ranges::any_of(uses, [&](const auto& entry) {
    if (but.contains(entry.first) && but.at(entry.first) == entry.second) return false;
    return entry.first == kChoicesSwitch ? trait == &Switch::redraws : switch_named(entry.first).*trait;
  });
}

std::string agreement_text(const Agreement& agreement, std::string_view condition) {
  std::vector<std::string> parts;
  std::vector<std::string> unchecked;
  for (const GroupAgreement& own : agreement.groups) {
    if (own.group == kFirstWeightGroup) continue;
    const std::string name = own.group + (own.group.ends_with('s') || own.group.ends_with("ch") ? "es" : "s");
    if (!own.is_telling) {
      unchecked.push_back(name);
    } else {
      parts.push_back(own.error == 0
                          ? name + " exactly"
                          : fmt::format("{} to {:.2g}%", name, std::max(100 * own.error, kFinestPercent)));
    }
  }
  if (parts.empty() && unchecked.empty())
    return "Values went unchecked, since the steps gave none that could be read.";
  std::string text = parts.empty()
                         ? ""
                         : fmt::format("In the first {} steps{}, values agree with the script's own: {}.",
                                       kCheckedSteps, condition, joined(parts, ", "));
  if (!unchecked.empty()) {
    text +=
        fmt::format("{}Unchecked: {}, since two starts of the script itself give them as far apart as any.",
                    text.empty() ? "" : " ", joined(unchecked, ", "));
  }
  return text;
}

CheckedValues by_forms_alone(const Agreement& agreement, std::string_view why) {
  for (const GroupAgreement& own : agreement.groups) {
    if (std::isinf(own.error) && own.failure && own.group == "loss")
      return {Outcome::kWrong, "wrong values: " + *own.failure};
  }
  return {Outcome::kRight, fmt::format("Values went unchecked, but for finite losses, since {}.", why)};
}

CheckedValues unfinished(const TrialResult& trial) {
  return {Outcome::kUnfinished, "its values could not be checked: " + trial.record.status};
}

}  // namespace

bool computes_narrowly(const Run& traced) {
  return std::ranges::any_of(traced.real_steps, [](const RealStep& step) {
    return std::ranges::any_of(step.ops, [&](const OpTotal& op) {
      return contains_any(op.dtype.value_or(""), {"float16", "float8"}) ||
             (op.kind == "convolution" && !step.is_on_cpu()) ||
             std::ranges::any_of(op.kernels, [](const KernelShare& kernel) {
               return uses_tf32(kernel.name) || contains(kernel.name, "bf16");
             });
    });
  });
}

ValueCheck::ValueCheck(const TrialResult& first, TrialRunner run)
    : first_(first), run_(std::move(run)), accepted_{{}, first.values, ""} {}

CheckedValues ValueCheck::check(const Uses& uses, const TrialResult& result) {
  if (const auto refusal = check_data(uses, result)) return *refusal;
  const bool is_narrow = computes_narrowly(first_.traced) || has_switch_that(&Switch::lowers_precision, uses);
  const Agreement agreement = agreement_of(result.values, first_.values, is_narrow);
  CheckedValues checked{Outcome::kRight, agreement_text(agreement, "")};
  if (agreement.failure) {
    const GroupAgreement* start = agreement.find(kFirstWeightGroup);
    if (start != nullptr && start->failure && !std::isinf(start->error) &&
        agreement_of(reference(false, 0).values, first_.values, is_narrow).failure) {
      if (!reference(false, 0).ok()) return unfinished(reference(false, 0));
      checked = by_forms_alone(agreement, "the script starts from other weights each time");
    } else if (!accepted_.uses.empty() && !agreement_of(result.values, accepted_.values, is_narrow).failure) {
      checked.text = accepted_.text;
    } else {
      checked = look_closer(uses, result, is_narrow);
    }
  }
  if (checked.verdict == Outcome::kRight) accepted_ = {uses, result.values, checked.text};
  return checked;
}

// Nothing excuses other batches from a switch that has a hand in loading them.
std::optional<CheckedValues> ValueCheck::check_data(const Uses& uses, const TrialResult& result) const {
  if (!has_switch_that(&Switch::touches_data, uses, accepted_.uses)) return std::nullopt;
  const Agreement agreement = agreement_of(result.values, accepted_.values, false);
  const GroupAgreement* batches = agreement.find(kBatchGroup);
  if (batches == nullptr) return {{Outcome::kWrong, "its batches hold nothing that can be compared"}};
  if (batches->failure) return {{Outcome::kWrong, "the model would see other data: " + *batches->failure}};
  return std::nullopt;
}

CheckedValues ValueCheck::look_closer(const Uses& uses, const TrialResult& result, bool is_narrow) {
  const bool without_dropout = first_.is_random && has_switch_that(&Switch::redraws, uses);
  const TrialResult& expected = without_dropout ? reference(true, 0) : first_;
  if (!expected.ok()) return unfinished(expected);
  if (without_dropout && expected.is_random) {
    return by_forms_alone(agreement_of(result.values, first_.values, is_narrow),
                          "the model draws random numbers even without dropout");
  }
  const TrialResult actual =
      without_dropout ? run_({.uses = uses, .values_only = true, .without_dropout = true}) : result;
  if (!actual.ok()) return unfinished(actual);
  Agreement agreement = agreement_of(actual.values, expected.values, is_narrow);
  if (agreement.failure) {
    const TrialResult& nudged = reference(without_dropout, is_narrow ? kNarrowNudge : kWideNudge);
    if (!nudged.ok()) return unfinished(nudged);
    agreement = agreement_of(actual.values, expected.values, is_narrow, &nudged.values);
  }
  if (agreement.failure) return {Outcome::kWrong, "wrong values: " + *agreement.failure};
  return {Outcome::kRight, agreement_text(agreement, without_dropout ? " with dropout switched off" : "")};
}

const TrialResult& ValueCheck::reference(bool without_dropout, double nudge) {
  const std::pair key{without_dropout, nudge};
  // Without dropout the script's graphs would be compiled anew, and eager is as good a reference.
  if (!references_.contains(key))
    references_[key] = run_(
        {.values_only = true, .without_dropout = without_dropout, .eager = without_dropout, .nudge = nudge});
  return references_[key];
}

}  // namespace fusescope
