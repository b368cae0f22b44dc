#include "core/tune/confirmation.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "core/stats/quantile.h"
#include "core/tune/gain.h"

namespace fusescope {
namespace {

constexpr double kWatchS = 8;
constexpr double kTurnS = 1;
constexpr std::size_t kFewestRuns = 2;  // Of each side
constexpr std::size_t kUsualRuns = 3;
constexpr std::size_t kMostRuns = 5;
constexpr std::size_t kWarmUpSteps = kCheckedSteps + 1;
constexpr std::int64_t kFewestLastingCompiles = 3;
constexpr double kColdRatio = 1.15;

struct StepRange {
  std::size_t first = 0;
  std::size_t end = 0;
};

// Whole rounds from one evaluation to the next, if they are a fair part of what all runs have done.
StepRange compared_steps(const std::vector<TrialResult>& runs) {
  std::size_t count = runs.front().steps.size();
  for (const TrialResult& run : runs) count = std::min(count, run.steps.size());
  const StepRange all{std::min(kWarmUpSteps, count / 2), count};
  std::vector<std::size_t> ends;
  for (std::size_t index = all.first; index < count; ++index) {
    if (runs.front().steps[index].has_event) ends.push_back(index + 1);
  }
  if (ends.empty()) return all;
  const StepRange rounds{ends.size() > 1 ? ends.front() : all.first, ends.back()};
  return 3 * (rounds.end - rounds.first) >= count ? rounds : all;
}

// Compiling counts as a cost of starting, unless it goes on.
ScriptTrial figures_of(const TrialResult& run, const StepRange& range) {
  const auto begin = run.steps.begin();
  const bool keeps_compiling =
      std::count_if(begin + static_cast<std::ptrdiff_t>((range.first + range.end) / 2),
                    begin + static_cast<std::ptrdiff_t>(range.end),
                    [](const TrialStep& step) { return step.compile_ns > 0; }) >= kFewestLastingCompiles;
  double sum_ns = 0;
  double start_ns = 0;
  for (std::size_t index = 0; index < range.end; ++index) {
    const TrialStep& step = run.steps[index];
    const double once_ns = keeps_compiling && index >= range.first ? 0 : std::min(step.compile_ns, step.ns);
    sum_ns += index >= range.first ? step.ns - once_ns : 0;
    start_ns += index < std::min(range.first, kWarmUpSteps) ? step.ns : once_ns;
  }
  ScriptTrial trial = run.record;
  trial.role = trial.switches.empty() ? TrialRole::kPlain : TrialRole::kPlanned;
  trial.steps_ns = {std::max(1.0, sum_ns / static_cast<double>(range.end - range.first))};
  trial.compile_s = start_ns / 1e9;
  return trial;
}

int steps_in(double seconds, const TrialResult& plain) {
  constexpr double kFewestSteps = 32;  // The GPU's queue is emptied after each turn.
  return static_cast<int>(
      std::max(kFewestSteps, 1e9 * seconds / median(plain.record.steps_ns).value_or(INFINITY)));
}

// A shared host's speed wanders within seconds, so all runs go through the same steps in short turns.
TrialRequest request_for(const Uses& uses, std::size_t pair, std::optional<int> last_step,
                         const TrialResult& plain) {
  // One planned run shows what comes later. The others need no steps that the plain ones will lack.
  if (!last_step && !uses.empty() && pair > 0) last_step = steps_in(1.5 * kWatchS, plain);
  return {
      .uses = uses, .watch_s = kWatchS, .last_step = last_step, .steps_per_turn = steps_in(kTurnS, plain)};
}

// The first run to get that far fills caches, such as cuDNN's, for all later ones.
void drop_cold_run(std::vector<ScriptTrial>& trials) {
  std::vector<double> plain_ns;
  for (const ScriptTrial& trial : trials) {
    if (trial.role == TrialRole::kPlain) plain_ns.push_back(trial.steps_ns.front());
  }
  if (plain_ns.size() > kFewestRuns &&
      plain_ns.front() > kColdRatio * *std::max_element(plain_ns.begin() + 1, plain_ns.end()))
    trials.erase(std::ranges::find(trials, TrialRole::kPlain, &ScriptTrial::role));
}

}  // namespace

Confirmation confirm_plan(const Uses& uses, TrialLog& log) {
  Confirmation found;
  std::vector<TrialResult> runs;
  std::optional<int> last_step;
  for (std::size_t pairs = 0; pairs < kMostRuns;) {
    std::vector<TrialRequest> requests;
    const std::size_t end =
        std::min(kMostRuns, pairs + std::clamp<std::size_t>(log.room() / 2, 1, kUsualRuns));
    for (; pairs < end; ++pairs) {  // Each side goes first in turn, so that a drift cancels.
      for (const bool is_planned : {pairs % 2 == 1, pairs % 2 == 0})
        requests.push_back(request_for(is_planned ? uses : Uses{}, pairs, last_step, log.timed({})));
    }
    double took_s = 0;
    for (TrialResult& run : log.start(requests)) {
      if (log.was_stopped()) return found;
      if (!run.ok() && !run.record.switches.empty()) return {.failure = run.record.status.text()};
      for (const auto& aside : run.asides) {
        if (uses.contains(aside.first) && !log.timed(uses).asides.contains(aside.first))
          return {.aside = aside};
      }
      took_s = log.room() > 1 ? std::max(took_s, run.record.wall_s) : took_s + run.record.wall_s;
      if (run.job_steps) found.job_steps = run.job_steps;
      if (run.ok() && !run.steps.empty()) runs.push_back(std::move(run));
    }
    if (runs.empty()) return found;
    // The last plain run, since the first may be cold.
    const auto plain =
        std::find_if(runs.rbegin(), runs.rend(), [](const auto& run) { return run.record.switches.empty(); });
    if (plain != runs.rend()) found.wander = wander_between(log.timed({}), *plain);
    const StepRange range = compared_steps(runs);
    last_step =
        std::ssize(std::ranges::min(runs, {}, [](const TrialResult& run) { return run.steps.size(); }).steps);
    found.steps = fmt::format("{} to {}", range.first + 1, range.end);
    found.trials.clear();
    for (const TrialResult& run : runs) found.trials.push_back(figures_of(run, range));
    drop_cold_run(found.trials);
    found.gain = confirmed_gain(found.trials);
    if (pairs < kFewestRuns) continue;
    // One more pair narrows the first interval most, and may be all that a large gain lacks.
    const bool is_firm = found.gain && found.gain->is_firm();
    const bool is_hopeless = found.gain && found.gain->speed_up.ratio() < 1 + kLeastGain;
    if (pairs >= kUsualRuns ? is_firm || is_hopeless || !log.has_time_to_confirm(took_s)
                            : is_firm && !log.has_time_to_confirm(took_s))
      break;
  }
  return found;
}

}  // namespace fusescope
