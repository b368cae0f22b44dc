#include "core/tune/epochs.h"

#include <algorithm>
#include <span>

#include "core/stats/quantile.h"

namespace fusescope {
namespace {

constexpr double kLongestShortEpochNs = 2e9;

}  // namespace

std::optional<int> short_epoch_steps(const TrialResult& first) {
  if (first.epoch_batches.value_or(0) == 0 || first.obstacles.contains(Switch::kPersistentWorkers))
    return std::nullopt;
  std::vector<double> steps_ns;
  for (const TrialStep& step : first.steps) {
    if (step.is_undisturbed()) steps_ns.push_back(step.ns);
  }
  const int batches = *first.epoch_batches;
  const bool is_short = batches * median(steps_ns).value_or(INFINITY) <= kLongestShortEpochNs;
  const bool ends_early =
      first.job_steps && *first.job_steps < (1 + kFewestTimedEpochs) * std::int64_t{batches};
  return is_short && !ends_early ? first.epoch_batches : std::nullopt;
}

int steps_for_timed_epochs(int count, int epoch_steps) {
  return std::max(kCheckedSteps + 1, epoch_steps) + count * epoch_steps;
}

// Any run of so many steps holds one epoch's start, or as many as gradients are accumulated over.
void time_by_epochs(int epoch_steps, TrialResult& result) {
  std::vector<double> means_ns;
  for (std::size_t first = steps_for_timed_epochs(0, epoch_steps); first + epoch_steps <= result.steps.size();
       first += epoch_steps) {
    const auto epoch = std::span(result.steps).subspan(first, epoch_steps);
    if (std::ranges::any_of(epoch, [](const TrialStep& step) { return step.compile_ns > 0; })) continue;
    double& mean_ns = means_ns.emplace_back();
    for (const TrialStep& step : epoch) mean_ns += step.ns / epoch_steps;
  }
  if (means_ns.size() < 2) return;
  result.record.steps_ns = std::move(means_ns);
  result.is_timed_by_epochs = true;
  result.lives_on_prefetch = false;
}

}  // namespace fusescope
