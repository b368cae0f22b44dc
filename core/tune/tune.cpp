#include "core/tune/tune.h"

#include <fmt/core.h>

#include <algorithm>

#include "core/launch/machine.h"
#include "core/launch/rehearsal.h"
#include "core/launch/script.h"
#include "core/model/error.h"
#include "core/model/quantity_text.h"
#include "core/model/strings.h"
#include "core/stats/quantile.h"
#include "core/tune/epochs.h"
#include "core/tune/fitting.h"
#include "core/tune/gain.h"
#include "core/tune/search.h"
#include "core/tune/switch_lines.h"
#include "core/tune/value_check.h"
#include "core/views/tuning_summary.h"

namespace fusescope {
namespace {

// The checked steps, eight to time, and the traced ones.
constexpr int kStepsNeeded = 25;

TrialResult first_trial(const ScriptOptions& options, const RecordObserver& observer) {
  observer.on_notice(
      "The script will be started several times, each time from the same files. Only the first start shows "
      "its output.");
  TrialResult first = run_trials({{.is_first = true}}, {}, options, observer).front();
  if (first.end == TrialEnd::kStopped)
    throw MeasureError("Stopped before the script's own step was measured, so nothing was written.");
  if (!first.ok() && ran_out_of_memory(first.traced)) return first;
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
  if (!tuning.kept.contains(Switch::kCompilers))
    plan.incumbent = is_compiled(traced) && !tuning.kept.contains(Switch::kCompile) ? kInductor : kEager;
  for (const char* package : {"torch", "triton"}) {
    if (const auto version = traced.fact("version", package)) plan.versions[package] = *version;
  }
  const TunedSteps steps = *tuned_steps(traced);
  plan.incumbent_step_us = steps.before_ns / 1000;
  plan.predicted_gain_us = (steps.before_ns - steps.after_ns.value_or(steps.before_ns)) / 1000;
  for (auto& [name, choice] : plan.switches) {
    const SwitchOutcome& outcome =
        *std::ranges::find(traced.switches, use_text(name, choice.use), &SwitchOutcome::name);
    choice.reason = outcome.reason;
    choice.gain_us = outcome.gain_ns.value_or(0) / 1000;
  }
  return plan;
}

// The form that fits takes the script's place as `first`. Empty if the script fits as it is.
std::optional<Fitting> fitted(TrialResult& first, const TuneOptions& options,
                              const RecordObserver& observer) {
  const std::optional<std::int64_t> fit_bytes = options.fit_bytes();
  if (fit_bytes && !tensor_peak_bytes(first.traced))
    throw MeasureError(
        "The script's memory could not be traced, so --fit has nothing to go by. `fusescope trace` says "
        "why.");
  if (first.ok() && (!fit_bytes || tensor_peak_bytes(first.traced) <= fit_bytes)) return std::nullopt;
  add_rehearsal(first.traced, options, observer);
  const TrialRunner run = [&](TrialRequest request) {
    if (!request.values_only) request.limit_bytes = fit_bytes;
    return run_trials({request}, {}, options, observer).front();
  };
  Fitting fitting = fit_script(first, fit_bytes, run, {options.budget_s, {}, observer.on_notice});
  observer.on_notice(fitting.text + " Other switches are now tried on top of that.");
  first = std::move(fitting.trial);
  std::erase_if(fitting.trials, [&](const ScriptTrial& own) { return own.number == first.record.number; });
  return fitting;
}

// Without those that fitting has settled, and one that keeps more memory.
void drop_settled(std::vector<SwitchCandidate>& candidates, const Fitting& fitting) {
  std::erase_if(candidates, [&](const SwitchCandidate& own) {
    return own.which == Switch::kMalloc ||
           std::ranges::count(fitting.outcomes, use_text(own.which, own.use), &SwitchOutcome::name) > 0;
  });
}

void add_fitting(Fitting fitting, Tuning& tuning, Run& run) {
  run.facts.push_back({"run", std::string(kFitFact), fitting.text});
  if (!fitting.is_checked) run.problems.push_back(warning("unchecked values", fitting.values));
  tuning.values =
      fitting.values +
      (tuning.values.empty() ? "" : " The other switches were checked against that form. " + tuning.values);
  tuning.kept.merge(fitting.uses);
  tuning.outcomes.insert(tuning.outcomes.begin(), fitting.outcomes.begin(), fitting.outcomes.end());
  tuning.trials.insert(tuning.trials.begin(), fitting.trials.begin(), fitting.trials.end());
  for (std::size_t index = 0; index < tuning.trials.size(); ++index)
    tuning.trials[index].number = static_cast<std::int64_t>(index) + 1;
}

}  // namespace

Tuned tune_script(const TuneOptions& options, const RecordObserver& observer) {
  TrialResult first = first_trial(options, observer);
  const std::optional<Fitting> fitting = fitted(first, options, observer);
  first.room_for_starts = options.side_by_side.value_or(first.room_for_starts);
  const Plan choices = options.choices.value_or(Plan{});
  std::vector<Problem> doubts;
  const TrialsRunner run = [&, seeds = first.seeds,
                            epoch_steps = short_epoch_steps(first)](std::vector<TrialRequest> requests) {
    for (TrialRequest& request : requests) {
      request.seeds = seeds;
      request.epoch_steps = epoch_steps;
      request.limit_bytes = options.fit_bytes();
      if (fitting) request.uses.insert(fitting->uses.begin(), fitting->uses.end());
    }
    std::vector<TrialResult> results = run_trials(requests, choices, options, observer);
    for (const TrialResult& result : results) {
      const std::string switches =
          result.record.switches.empty() ? "no switch" : joined(result.record.switches, ", ");
      if (result.shared_gpu)
        add_problem(doubts,
                    warning(kSharedGpuProblem,
                            fmt::format("Other programs ran on the GPU while the script was timed with {}.",
                                        switches)));
      if (result.shared_cores)
        add_problem(doubts,
                    warning(kSharedCoresProblem,
                            fmt::format("Other programs took the cores while the script was timed with {}.",
                                        switches)));
    }
    return results;
  };
  std::vector<SwitchCandidate> candidates = candidates_for(first, options.allows_precision, options.choices);
  SearchOptions search{options.budget_s, options.job_steps, observer.on_notice};
  if (fitting) {
    drop_settled(candidates, *fitting);
    search.earlier_starts = std::ssize(fitting->trials);
    // The default budget is for the search alone, since fitting may well use it up.
    for (const ScriptTrial& trial : fitting->trials) search.earlier_s += options.budget_s ? trial.wall_s : 0;
  }
  Tuning tuning = search_switches(first, candidates, run, search);

  Run all{.facts = recording_facts(options.command), .problems = std::move(doubts)};
  if (fitting) add_fitting(*fitting, tuning, all);
  all.append(std::move(first.traced));
  all.facts.push_back({"run", "status", "complete"});
  if (!tuning.values.empty()) all.facts.push_back({"run", "values", tuning.values});
  if (!tuning.confirmed_steps.empty())
    all.facts.push_back({"run", std::string(kConfirmedStepsFact), tuning.confirmed_steps});
  if (tuning.wander) all.facts.push_back({"run", std::string(kWanderFact), *tuning.wander});
  all.script_trials = std::move(tuning.trials);
  all.switches = std::move(tuning.outcomes);
  for (SwitchOutcome& outcome : all.switches) {
    if (tuning_doubt(all)) outcome.gain_ns.reset();
  }
  for (const auto& [which, use] : tuning.kept)
    std::ranges::find(all.switches, use_text(which, use), &SwitchOutcome::name)->lines =
        lines_for(which, use, all.real_steps.front());
  return {plan_of(tuning, all, choices), std::move(all)};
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
    return run_trials({request}, plan, options, observer).front();
  };
  const TrialResult planned = run({.uses = uses, .is_judged_alone = true, .is_traced = !first.ok()});
  if (planned.record.steps_ns.empty())
    return {fmt::format("The plan could not be timed: {}.\n", planned.record.status.text()), false,
            first.traced.written};
  if (!first.ok()) {
    const std::optional<CheckedValues> checked = check_on_smaller_batch(
        uses, planned.traced,
        [&](const TrialRequest& request) { return run_trials({request}, plan, options, observer).front(); });
    return {
        fmt::format(
            "The script runs out of memory as it is. Under the plan it fits, and the step takes {}.\n{}\n",
            ns_text(*median(planned.record.steps_ns)),
            !checked ? "Its values cannot be checked, since it fails with a smaller batch too."
            : checked->verdict == CheckedValues::Verdict::kRight
                ? checked->text
                : "The plan fails the check: " + checked->text + "."),
        checked && checked->verdict == CheckedValues::Verdict::kRight, first.traced.written};
  }

  const CheckedValues checked = ValueCheck(first, run).check(uses, planned);
  const bool are_right = checked.verdict == CheckedValues::Verdict::kRight;
  const Gain gain = gain_of(planned, first);
  std::string text =
      are_right ? checked.text + "\n" : fmt::format("The plan fails the check: {}.\n", checked.text);
  for (const auto& [which, reason] : planned.asides)
    text += fmt::format("The switch `{}` stepped aside, since {}.\n", name_of(which), reason);
  text += fmt::format("Under the plan the step takes {}. Gain per step: {} predicted, {} measured.\n",
                      gain.text, time_text(plan.predicted_gain_us), time_text(gain.ns / 1000));
  return {text + doubt_about(gain, first.shared_gpu || planned.shared_gpu, planned.shared_cores), are_right,
          first.traced.written};
}

}  // namespace fusescope
