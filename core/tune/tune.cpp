#include "core/tune/tune.h"

#include <fmt/core.h>

#include <algorithm>

#include "core/launch/machine.h"
#include "core/launch/script.h"
#include "core/model/error.h"
#include "core/model/quantity_text.h"
#include "core/model/strings.h"
#include "core/stats/quantile.h"
#include "core/tune/gain.h"
#include "core/tune/search.h"
#include "core/tune/value_check.h"

namespace fusescope {
namespace {

// The checked steps, eight to time, and the traced ones.
constexpr int kStepsNeeded = 25;

TrialResult first_trial(const ScriptOptions& options, const RecordObserver& observer) {
  observer.on_notice(
      "The script will be started several times, each time from the same files. Only the first start shows "
      "its output.");
  TrialResult first = run_trial({.is_first = true}, {}, options, observer);
  if (first.end == TrialEnd::kStopped)
    throw MeasureError("Stopped before the script's own step was measured, so nothing was written.");
  if (!first.ok()) {
    throw MeasureError(
        fmt::format("The script cannot be tuned, since {}. Check that it runs without fusescope.",
                    first.record.status.text()));
  }
  if (first.record.steps_ns.size() < 2 || first.traced.real_steps.empty() ||
      first.traced.real_steps.front().ops.empty()) {
    throw MeasureError(
        fmt::format("The script made too few steady steps to be tuned. Let it run for {} steps. If it keeps "
                    "compiling, `fusescope trace` says why.",
                    kStepsNeeded));
  }
  return first;
}

Plan plan_of(const Tuning& tuning, const Run& traced, const Plan& choices) {
  Plan plan = plan_with(tuning.kept, choices);
  const RealStep& step = traced.real_steps.front();
  plan.gpu = step.is_on_cpu() ? std::nullopt : step.device_name;
  if (!tuning.kept.contains(Switch::kCompilers)) plan.incumbent = is_compiled(traced) ? kInductor : kEager;
  for (const char* package : {"torch", "triton"}) {
    if (const auto version = traced.fact("version", package)) plan.versions[package] = *version;
  }
  const double before_us = *median(tuning.trials.front().steps_ns) / 1000;
  const auto after = std::ranges::find(tuning.trials, TrialRole::kAfter, &ScriptTrial::role);
  plan.incumbent_step_us = before_us;
  plan.predicted_gain_us = after == tuning.trials.end() ? 0 : before_us - *median(after->steps_ns) / 1000;
  for (auto& [name, choice] : plan.switches) {
    const SwitchOutcome& outcome =
        *std::ranges::find(tuning.outcomes, use_text(name, choice.use), &SwitchOutcome::name);
    choice.reason = outcome.reason;
    choice.gain_us = outcome.gain_ns.value_or(0) / 1000;
  }
  return plan;
}

}  // namespace

Tuned tune_script(const TuneOptions& options, const RecordObserver& observer) {
  TrialResult first = first_trial(options, observer);
  const Plan choices = options.choices.value_or(Plan{});
  std::vector<Problem> doubts;
  const TrialRunner run = [&, seeds = first.seeds](TrialRequest request) {
    request.seeds = seeds;
    TrialResult result = run_trial(request, plan_with(request.uses, choices), options, observer);
    if (result.shared_gpu) {
      add_problem(
          doubts,
          warning(kSharedGpuProblem,
                  fmt::format("Other programs ran on the GPU while the script was timed with {}.",
                              request.uses.empty() ? "no switch" : joined(result.record.switches, ", "))));
    }
    return result;
  };
  Tuning tuning = search_switches(first, candidates_for(first, options.allows_precision, options.choices),
                                  run, {options.budget_s, observer.on_notice});

  Tuned tuned{plan_of(tuning, first.traced, choices),
              {.facts = recording_facts(options.command), .problems = std::move(doubts)}};
  tuned.run.append(std::move(first.traced));
  tuned.run.facts.push_back({"run", "status", "complete"});
  if (!tuning.values.empty()) tuned.run.facts.push_back({"run", "values", tuning.values});
  tuned.run.script_trials = std::move(tuning.trials);
  tuned.run.switches = std::move(tuning.outcomes);
  return tuned;
}

void apply_plan(const std::filesystem::path& plan, const ScriptOptions& options) {
  become_script(options, {{"plan", std::filesystem::absolute(plan).string()}});
}

VerifiedSwitches verify_switches(const Plan& plan, const ScriptOptions& options,
                                 const RecordObserver& observer) {
  Uses uses;
  for (const auto& [name, choice] : plan.switches) uses[name] = choice.use;
  for (const std::string& notice : plan.notices) observer.on_notice(notice);
  const TrialResult first = first_trial(options, observer);
  const TrialRunner run = [&](TrialRequest request) {
    request.seeds = first.seeds;
    return run_trial(request, plan, options, observer);
  };
  const TrialResult planned = run({uses});
  if (planned.record.steps_ns.empty())
    return {fmt::format("The plan could not be timed: {}.\n", planned.record.status.text()), false,
            first.traced.written};

  const CheckedValues checked = ValueCheck(first, run).check(uses, planned);
  const bool are_right = checked.verdict == CheckedValues::Verdict::kRight;
  const Gain gain = gain_of(planned.record.steps_ns, first.record.steps_ns);
  std::string text =
      are_right ? checked.text + "\n" : fmt::format("The plan fails the check: {}.\n", checked.text);
  for (const auto& [which, reason] : planned.asides)
    text += fmt::format("The switch `{}` stepped aside, since {}.\n", name_of(which), reason);
  text += fmt::format("Under the plan the step takes {}. Gain per step: {} predicted, {} measured.\n",
                      gain.text, time_text(plan.predicted_gain_us), time_text(gain.ns / 1000));
  return {text + doubt_about(gain, first.shared_gpu || planned.shared_gpu), are_right, first.traced.written};
}

}  // namespace fusescope
