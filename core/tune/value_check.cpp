#include "core/tune/value_check.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "core/model/strings.h"
#include "core/ops/peaks.h"
#include "core/tune/switches.h"

namespace fusescope {
namespace {

using CheckVerdict = CheckedValues::Verdict;

// Half the gap between two neighbours in bfloat16, and a few gaps in float32.
constexpr double kNarrowNudge = 0x1p-9;
constexpr double kWideNudge = 0x1p-21;
constexpr double kFinestPercent = 0.001;

bool has_switch_that(bool SwitchTraits::*trait, const Uses& uses) {
  return std::ranges::any_of(uses, [&](const auto& entry) { return traits_of(entry.first).*trait; });
}

bool adds_workers_that_draw(const TrialResult& first, const Uses& uses) {
  return first.loader_draws && uses.contains(Switch::kLoaderWorkers);
}

// Without dropout the script's graphs would be compiled anew, and eager is as good a reference.
TrialRequest reference_request(bool without_chance, double nudge) {
  return {.values_only = true, .without_chance = without_chance, .eager = without_chance, .nudge = nudge};
}

TrialRequest request_without_chance(const Uses& uses) {
  return {.uses = uses, .values_only = true, .without_chance = true};
}

CheckedValues unchecked(const std::string& reason) {
  return {CheckVerdict::kUnchecked, "its values could not be checked: " + reason};
}

// `condition` says how the steps were made comparable, and `remark` what differs without that.
CheckedValues verdict_of(const Agreement& agreement, const std::string& condition = "",
                         const std::string& remark = "") {
  const GroupAgreement* batches = agreement.find(kBatchGroup);
  if (batches != nullptr && batches->failure)
    return {CheckVerdict::kWrong, "the model would see other data: " + *batches->failure};
  std::vector<std::string> parts;
  for (const GroupAgreement& own : agreement.groups) {
    const std::string name = own.group + (own.group.ends_with('s') || own.group.ends_with("ch") ? "es" : "s");
    if (!own.is_telling)
      return unchecked("two starts of the script itself give " + name + " that lie as far apart as any");
    if (own.group == kFirstWeightGroup) continue;
    parts.push_back(
        own.error == 0
            ? name + " exactly"
            : fmt::format("{}{}{} to {:.2g}%", name, own.is_telling_later ? "" : " of the first step",
                          own.is_by_size ? " in size" : "", std::max(100 * own.error, kFinestPercent)));
  }
  if (agreement.failure) return {CheckVerdict::kWrong, "wrong values: " + *agreement.failure};
  if (parts.empty()) return unchecked("the steps gave none that could be read");
  return {CheckVerdict::kRight,
          fmt::format("In the first {} steps{}, values agree with the script's own: {}.{}", kCheckedSteps,
                      condition, joined(parts, ", "), remark)};
}

}  // namespace

bool computes_narrowly(const Run& traced) {
  return std::ranges::any_of(traced.real_steps, [](const RealStep& step) {
    return std::ranges::any_of(step.ops, [&](const OpTotal& op) {
      return contains_any(op.dtype.value_or(""), {"float16", "float8"}) ||
             (op.kind == WorkKind::kConvolution && !step.is_on_cpu()) ||
             std::ranges::any_of(op.kernels, [](const KernelShare& kernel) {
               return uses_tf32(kernel.name) || contains(kernel.name, "bf16");
             });
    });
  });
}

ValueCheck::ValueCheck(const TrialResult& first, TrialRunner run)
    : first_(first), run_(std::move(run)), accepted_{{}, first.values, ""} {}

CheckedValues ValueCheck::check(const Uses& uses, const TrialResult& result) {
  const bool is_narrow =
      computes_narrowly(first_.traced) || has_switch_that(&SwitchTraits::lowers_precision, uses);
  const Agreement agreement = agreement_of(result.values, first_.values, is_narrow);
  if (has_switch_that(&SwitchTraits::touches_data, uses) && agreement.find(kBatchGroup) == nullptr)
    return unchecked("its batches hold nothing that can be compared");
  const GroupAgreement* start = agreement.find(kFirstWeightGroup);
  const bool may_redraw = adds_workers_that_draw(first_, uses);
  CheckedValues checked =
      verdict_of(agreement, "",
                 may_redraw ? " If items draw at random, the workers give them other random numbers." : "");
  if (start != nullptr && start->failure && !std::isinf(start->error)) {
    checked =
        unchecked("the script starts from other weights each time, by a seed that fusescope cannot repeat");
  } else if (agreement.failure && !accepted_.uses.empty() &&
             !agreement_of(result.values, accepted_.values, is_narrow).failure) {
    checked = {CheckVerdict::kRight, accepted_.text};
  } else if (agreement.failure) {
    checked = look_closer(uses, result, is_narrow);
  }
  if (checked.verdict == CheckVerdict::kRight) accepted_ = {uses, result.values, checked.text};
  return checked;
}

bool ValueCheck::may_differ(const Uses& uses) const {
  return std::ranges::any_of(uses, [&](const auto& use) {
    return (traits_of(use.first).redraws || adds_workers_that_draw(first_, {use})) &&
           !std::ranges::count(accepted_.uses, use);
  });
}

std::vector<TrialRequest> ValueCheck::likely_requests(const Uses& uses) const {
  if (!may_differ(uses)) return {};
  std::vector<TrialRequest> requests;
  const bool draws = first_.model_draws || adds_workers_that_draw(first_, uses);
  if (draws) requests = {request_without_chance(uses), reference_request(true, 0)};
  if (computes_narrowly(first_.traced)) requests.push_back(reference_request(draws, kNarrowNudge));
  return requests;
}

CheckedValues ValueCheck::look_closer(const Uses& uses, const TrialResult& result, bool is_narrow) {
  const bool model_redraws = first_.model_draws && has_switch_that(&SwitchTraits::redraws, uses);
  const bool loader_redraws = first_.loader_draws && has_switch_that(&SwitchTraits::touches_data, uses);
  const bool without_chance = model_redraws || loader_redraws;
  const TrialResult actual = without_chance ? run_(request_without_chance(uses)) : result;
  if (!actual.ok()) return unchecked(actual.record.status.text());
  const TrialResult expected = without_chance ? run_(reference_request(true, 0)) : first_;
  if (!expected.ok()) return unchecked(expected.record.status.text());
  Agreement agreement = agreement_of(actual.values, expected.values, is_narrow);
  if (agreement.failure) {
    const TrialResult nudged = run_(reference_request(without_chance, is_narrow ? kNarrowNudge : kWideNudge));
    if (!nudged.ok()) return unchecked(nudged.record.status.text());
    agreement = agreement_of(actual.values, expected.values, is_narrow, &nudged.values);
  }
  if (!without_chance) return verdict_of(agreement);
  const std::string who = !loader_redraws ? "the model draws"
                          : model_redraws ? "the model and the loader's workers draw"
                                          : "the loader's workers draw";
  return verdict_of(agreement,
                    first_.model_draws ? " with dropout switched off" : " with equal random numbers",
                    " Under the plan, " + who + " other random numbers, as under another seed.");
}

}  // namespace fusescope
