#include "core/views/tuning_summary.h"

#include <fmt/core.h>

#include <algorithm>
#include <boost/algorithm/string/finder.hpp>
#include <boost/algorithm/string/iter_find.hpp>
#include <cmath>

#include "core/model/quantity_text.h"
#include "core/model/strings.h"

namespace fusescope {
namespace {

std::string cost_text(const ScriptTrial& trial) {
  const double compile_s = trial.compile_s.value_or(0);
  std::string text = compile_s == 0 ? "no compiling" : fmt::format("{:.0f} s of compiling", compile_s);
  if (trial.cached_graphs > 0)
    text += fmt::format(" ({} from torch's cache)", counted(trial.cached_graphs, "graph"));
  return text +
         fmt::format(" and a peak of {}", bytes_text(static_cast<double>(trial.peak_bytes.value_or(0))));
}

const ScriptTrial* trial_in_role(const Run& run, TrialRole role) {
  const auto found = std::ranges::find(run.script_trials, role, &ScriptTrial::role);
  return found == run.script_trials.end() || found->steps_ns.empty() ? nullptr : &*found;
}

std::string payoff_text(const ConfirmedGain& gain) {
  constexpr double kLeastCostS = 0.5;
  if (gain.cost_s < kLeastCostS) return "The plan costs no time at the start.";
  return fmt::format(
      "With torch's cache as `tune` has left it, the plan costs {:.1f} s at the start, which has paid off "
      "after {}.",
      gain.cost_s, counted(gain.steps_to_pay_off(), "step"));
}

std::string gain_text(const Run& run, const TunedSteps& steps) {
  const std::string times =
      fmt::format("{} in place of {}", ns_text(*steps.after_ns), ns_text(steps.before_ns));
  if (!steps.confirmed)
    return fmt::format(
        "Tuned, the step takes {}, and is {:.2f} times as fast. No longer runs have confirmed that.", times,
        steps.before_ns / *steps.after_ns);
  const std::optional<std::string> wander = run.fact("run", kWanderFact);
  return fmt::format("Tuned, the mean step takes {}, and is {}, over steps {} of {} fresh runs.{}", times,
                     steps.confirmed->ratio_text(), run.fact("run", kConfirmedStepsFact).value_or(""),
                     steps.confirmed->runs, wander ? " " + *wander : "");
}

}  // namespace

bool ConfirmedGain::is_firm() const {
  constexpr double kLeastRatio = 1.02;
  return speed_up.range.low > 1 && speed_up.ratio() > kLeastRatio;
}

std::int64_t ConfirmedGain::steps_to_pay_off() const {
  return std::llround(std::ceil(1e9 * cost_s / (speed_up.before_ns - speed_up.after_ns)));
}

std::string ConfirmedGain::ratio_text() const {
  return fmt::format("{:.2f} times as fast ({:.2f} to {:.2f})", speed_up.ratio(), speed_up.range.low,
                     speed_up.range.high);
}

std::optional<ConfirmedGain> confirmed_gain(const std::vector<ScriptTrial>& trials) {
  std::map<TrialRole, std::vector<double>> means_ns;
  std::map<TrialRole, std::vector<double>> starts_s;
  for (const ScriptTrial& trial : trials) {
    if (trial.steps_ns.empty() || trial.steps_ns.front() <= 0) continue;
    means_ns[trial.role].push_back(trial.steps_ns.front());
    starts_s[trial.role].push_back(trial.compile_s.value_or(0));
  }
  using enum TrialRole;
  const std::optional<SpeedUp> speed_up = speed_up_of_runs(means_ns[kPlain], means_ns[kPlanned]);
  if (!speed_up) return std::nullopt;
  return ConfirmedGain{*speed_up, std::max(0.0, *median(starts_s[kPlanned]) - *median(starts_s[kPlain])),
                       std::ssize(means_ns[kPlain]) + std::ssize(means_ns[kPlanned])};
}

std::optional<std::string> tuning_doubt(const Run& run) {
  const bool shared_gpu = run.has_problem(kSharedGpuProblem);
  if (!shared_gpu && !run.has_problem(kSharedCoresProblem)) return std::nullopt;
  return fmt::format(
      "Other programs {}, so gains may be false or missed, and none is claimed. Tune again on a quiet "
      "machine.",
      shared_gpu ? "ran on the GPU" : "took the cores");
}

std::optional<TunedSteps> tuned_steps(const Run& run) {
  TunedSteps steps{trial_in_role(run, TrialRole::kBefore), trial_in_role(run, TrialRole::kAfter)};
  if (steps.before == nullptr) return std::nullopt;
  steps.before_ns = *median(steps.before->steps_ns);
  if (steps.after == nullptr || tuning_doubt(run)) return steps;
  steps.confirmed = confirmed_gain(run.script_trials);
  steps.after_ns = steps.confirmed ? steps.confirmed->speed_up.after_ns : *median(steps.after->steps_ns);
  if (steps.confirmed) steps.before_ns = steps.confirmed->speed_up.before_ns;
  return steps;
}

SummaryLines tuning_summary(const Run& run) {
  const std::optional<TunedSteps> steps = tuned_steps(run);
  if (!steps) return {};
  const std::optional<std::string> doubt = tuning_doubt(run);
  const std::optional<std::string> fit = run.fact("run", kFitFact);
  if (fit && steps->after == nullptr)
    return {{"fit", *fit}, {"tuned values", run.fact("run", "values").value_or("")}};
  if (steps->after == nullptr)
    return {{"tuned",
             fmt::format("No switch was found to make the step of {} firmly faster, so the plan is empty.{}",
                         ns_text(steps->before_ns), doubt ? " " + *doubt : "")}};
  const std::string switches = fmt::format(" The switches: {}.", joined(steps->after->switches, ", "));
  SummaryLines lines{doubt ? SummaryLine{"tuned", *doubt + switches}
                           : SummaryLine{"tuned", gain_text(run, *steps) + switches,
                                         (steps->before_ns - *steps->after_ns) / 1000}};
  if (fit) lines.insert(lines.begin(), {"fit", *fit});
  if (steps->confirmed) lines.push_back({"tuned payoff", payoff_text(*steps->confirmed)});
  lines.push_back({"tuned costs", fmt::format("Before: {}. After: {}.", cost_text(*steps->before),
                                              cost_text(*steps->after))});
  if (const auto values = run.fact("run", "values")) lines.push_back({"tuned values", *values});
  return lines;
}

std::string tuned_lines(const Run& run) {
  std::string text;
  for (const SwitchOutcome& own : run.switches) text += own.lines ? *own.lines + "\n" : "";
  return text.empty() ? tuned_code(run) : text;
}

std::string tuned_code(const Run& run) {
  // Switches share imports and helpers, which two empty lines set apart.
  std::vector<std::string> pieces;
  for (const SwitchOutcome& own : run.switches) {
    std::vector<std::string> more;
    if (own.code) boost::iter_split(more, *own.code, boost::first_finder("\n\n\n"));
    for (const std::string& piece : more) {
      if (std::ranges::count(pieces, piece) == 0) pieces.push_back(piece);
    }
  }
  return pieces.empty() ? "" : joined(pieces, "\n\n\n") + "\n";
}

}  // namespace fusescope
