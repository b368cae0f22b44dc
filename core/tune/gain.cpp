#include "core/tune/gain.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/model/quantity_text.h"
#include "core/stats/speed_up.h"
#include "core/stats/verdict.h"

namespace fusescope {
namespace {

constexpr std::size_t kFewestPairs = 6;
constexpr double kUnevenShare = 0.25;
constexpr double kPlainGain = 0.1;
constexpr double kLuckyGain = 0.2;  // Two starts on a restless host can differ by so much.
constexpr double kPlainPauseRatio = 1.5;
constexpr double kCalmSpread = 0.02;

// A median's interval needs eight steps, and one stray step widens it. A wide gap needs neither.
bool is_faster(const std::vector<double>& own_ns, const std::vector<double>& other_ns) {
  if (own_ns.size() < 2 || other_ns.size() < 2) return false;
  return judge(own_ns, other_ns, kLeastGain * *median(other_ns))->word == Ruling::kFaster ||
         *quantile(own_ns, 0.8) < (1 - kPlainGain) * *quantile(other_ns, 0.2);
}

bool is_calm(const std::vector<double>& steps_ns) {
  return *interquartile_range(steps_ns) <= kCalmSpread * *median(steps_ns);
}

bool is_usual(const TrialStep& step) { return step.is_undisturbed() && !step.has_event; }

double mean_of(const std::vector<double>& values) {
  return std::reduce(values.begin(), values.end()) / static_cast<double>(values.size());
}

struct PairedSteps {
  std::vector<double> now_ns;
  std::vector<double> then_ns;
};

// Every start has the same seeds, so steps with one number have the same batch. But early steps live on what
// workers have prefetched, and their later bursts do not come in the same steps.
std::optional<PairedSteps> paired_steps(const TrialResult& trial, const TrialResult& earlier) {
  if (trial.waits_for_workers || earlier.waits_for_workers) return std::nullopt;
  PairedSteps pairs;
  for (std::size_t index = 0; index < std::min(trial.steps.size(), earlier.steps.size()); ++index) {
    if (!is_usual(trial.steps[index]) || !is_usual(earlier.steps[index])) continue;
    pairs.now_ns.push_back(trial.steps[index].ns);
    pairs.then_ns.push_back(earlier.steps[index].ns);
  }
  return pairs.now_ns.size() < kFewestPairs ? std::nullopt : std::optional(pairs);
}

Gain gain_of_medians(const std::vector<double>& steps_ns, const std::vector<double>& earlier_ns) {
  const double now_ns = *median(steps_ns);
  const double then_ns = *median(earlier_ns);
  Gain gain{then_ns - now_ns, is_faster(steps_ns, earlier_ns), is_faster(earlier_ns, steps_ns)};
  const double share = gain.ns / then_ns;
  gain.needs_repeat = share > kLeastGain &&
                      (!gain.is_firm || (share < kLuckyGain && !(is_calm(steps_ns) && is_calm(earlier_ns))));
  gain.text = fmt::format("{} against {}", time_text(now_ns / 1000), time_text(then_ns / 1000));
  return gain;
}

// No median sees the steps that start workers, evaluate or save. They decide where each of them has changed
// plainly, and all together by a fair part of the time.
Gain with_pauses(const Gain& gain, const TrialResult& trial, const TrialResult& earlier) {
  std::vector<double> now_ns;
  std::vector<double> then_ns;
  std::vector<double> ratios;
  double won_ns = 0;
  for (std::size_t index = kCheckedSteps + 1; index < std::min(trial.steps.size(), earlier.steps.size());
       ++index) {
    const TrialStep& now = trial.steps[index];
    const TrialStep& then = earlier.steps[index];
    if (!now.is_undisturbed() || !then.is_undisturbed()) continue;
    now_ns.push_back(now.ns);
    then_ns.push_back(then.ns);
    if (!now.has_event && !then.has_event) continue;
    ratios.push_back(then.ns / now.ns);
    won_ns += then.ns - now.ns;
  }
  if (ratios.empty()) return gain;
  const double ns = mean_of(then_ns) - mean_of(now_ns);
  const double plain_ns = kPlainGain * mean_of(then_ns);
  const bool is_plain = won_ns > 0 ? std::ranges::min(ratios) > kPlainPauseRatio
                                   : std::ranges::max(ratios) < 1 / kPlainPauseRatio;
  if (!is_plain || std::abs(won_ns) < plain_ns * static_cast<double>(then_ns.size())) return gain;
  return {ns, ns > plain_ns / 2, ns < -plain_ns / 2, false,
          fmt::format("a mean, with pauses, of {} against {}", ns_text(mean_of(now_ns)),
                      ns_text(mean_of(then_ns)))};
}

}  // namespace

bool has_uneven_steps(const TrialResult& trial) {
  std::vector<double> steps_ns;
  for (const TrialStep& step : trial.steps) {
    if (is_usual(step)) steps_ns.push_back(step.ns);
  }
  return steps_ns.size() >= kFewestPairs &&
         std::max(*interquartile_range(steps_ns), mean_of(steps_ns) - *median(steps_ns)) >
             kUnevenShare * *median(steps_ns);
}

Gain gain_of(const TrialResult& trial, const TrialResult& earlier) {
  Gain gain = gain_of_medians(trial.record.steps_ns, earlier.record.steps_ns);
  if (trial.is_timed_by_epochs && earlier.is_timed_by_epochs) return gain;
  const std::optional<PairedSteps> pairs = paired_steps(trial, earlier);
  if (!pairs || !has_uneven_steps(earlier)) return with_pauses(gain, trial, earlier);
  const auto& [now_ns, then_ns] = *pairs;
  const Interval range = speed_up_of_pairs(then_ns, now_ns)->range;
  gain.ns = mean_of(then_ns) - mean_of(now_ns);
  const double share = gain.ns / mean_of(then_ns);
  gain.is_firm = share > kLeastGain && (gain.is_firm || range.low > 1);
  gain.is_firm_loss = share < -kLeastGain && (gain.is_firm_loss || range.high < 1);
  gain.needs_repeat &= !gain.is_firm;
  gain.text = fmt::format("a mean of {} against {}", ns_text(mean_of(now_ns)), ns_text(mean_of(then_ns)));
  return with_pauses(gain, trial, earlier);
}

std::optional<std::string> wander_between(const TrialResult& earlier, const TrialResult& later) {
  // The search watches a step more closely, which may account for less.
  constexpr double kLeastRatio = 1.15;
  constexpr double kLeastDifferenceNs = 1e6;
  const std::optional<PairedSteps> pairs = paired_steps(later, earlier);
  if (!pairs) return std::nullopt;
  const SpeedUp change = *speed_up_of_pairs(pairs->then_ns, pairs->now_ns);
  if ((change.range.low <= 1 && change.range.high >= 1) ||
      std::max(change.ratio(), 1 / change.ratio()) < kLeastRatio ||
      std::abs(change.before_ns - change.after_ns) < kLeastDifferenceNs)
    return std::nullopt;
  return fmt::format(
      "The same steps of the plain script took {} during the search, and {} when the gain was confirmed. "
      "So at another time the gain may lie outside its interval.",
      ns_text(change.before_ns), ns_text(change.after_ns));
}

std::string doubt_about(const Gain& gain, bool shared_gpu, bool shared_cores) {
  if (shared_gpu || shared_cores)
    return fmt::format(
        "Other programs took the {} meanwhile, so these times cannot tell whether the plan helps.\n",
        shared_gpu ? "GPU" : "cores");
  if (gain.is_firm) return "";
  return gain.needs_repeat ? "These times vary too much, so they cannot tell whether the plan helps.\n"
                           : "The plan does not help: leave the script as it is.\n";
}

}  // namespace fusescope
