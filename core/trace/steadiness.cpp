#include "core/trace/steadiness.h"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>
#include <span>

#include "core/model/strings.h"
#include "core/stats/quantile.h"

namespace fusescope {
namespace {

using Watched = std::span<const WatchedStep>;

constexpr std::size_t kSteadyWindow = 8;
// The fewest for which two stray steps leave the median's interval as it is.
constexpr std::size_t kFewestTimedSteps = 15;
constexpr std::size_t kMostTimedSteps = 48;
constexpr double kTimedShareOfStart = 0.05;
// A user's script is often short, and each further step may write a checkpoint.
constexpr std::size_t kMostCleanSteps = 16;
constexpr std::size_t kMostWatchedSteps = 64;
constexpr double kPatienceNs = 3e9;
constexpr double kSteadyDrift = 0.02;
constexpr double kSteadySpread = 0.05;
constexpr std::size_t kNoisyWindow = 14;
constexpr double kDoubtfulDrift = 0.1;

double sum_ns(Watched steps) {
  return std::accumulate(steps.begin(), steps.end(), 0.0,
                         [](double ns, const WatchedStep& step) { return ns + step.ns; });
}

// The last steps that neither warmed up, compiled nor ran under a profiler.
Watched clean_tail(Watched steps) {
  std::size_t first = steps.size();
  while (first > 1 && !steps[first - 1].compiled && !steps[first - 1].profiled) --first;
  return steps.subspan(first);
}

// Between the two halves.
double drift_of(Watched steps, std::size_t period) {
  std::array<std::vector<double>, 2> halves;
  const std::size_t blocks = steps.size() / period;
  for (std::size_t block = 0; block < blocks; ++block)
    halves.at(2 * block / blocks).push_back(sum_ns(steps.subspan(block * period, period)));
  return halves[1].empty() ? 0 : std::abs(*median(halves[0]) / *median(halves[1]) - 1);
}

bool is_even(Watched steps, std::size_t period) {
  std::vector<double> times_ns;
  for (const WatchedStep& step : steps) times_ns.push_back(step.ns);
  return drift_of(steps, period) <= kSteadyDrift &&
         (period > 1 || *interquartile_range(times_ns) <= kSteadySpread * *median(times_ns));
}

// Workers that do not keep up finish their batches together, so one step in so many does all the waiting.
std::size_t period_of(Watched clean) {
  const Watched recent = clean.last(std::min(clean.size(), kSteadyWindow));
  const bool is_starved = std::ranges::count(recent, 0, &WatchedStep::ready_batches) > 0;
  return is_starved ? std::max<std::size_t>(1, clean.back().workers) : 1;
}

// Until the batches from the warm-up are used up, a slow loader looks fast.
bool lives_on_prefetch(Watched window, std::size_t period) {
  const auto most_ready = [](Watched steps) {
    return std::ranges::max(steps, {}, &WatchedStep::ready_batches).ready_batches;
  };
  const std::size_t half = std::max<std::size_t>(period, window.size() / 2);
  return most_ready(window.first(half)) > most_ready(window.last(half)) + 1;
}

std::size_t steps_to_time(Watched clean, double start_ns) {
  std::size_t count = kFewestTimedSteps;
  while (count < kMostTimedSteps && count <= clean.size() &&
         sum_ns(clean.last(count)) < kTimedShareOfStart * start_ns)
    ++count;
  return count;
}

SteadySteps last_of(Watched steps, std::size_t count, std::size_t period = 1) {
  return {steps.size() - count, count, period};
}

}  // namespace

std::optional<SteadySteps> steady_steps(const std::vector<WatchedStep>& steps, std::size_t most_compiles,
                                        std::optional<double> start_ns) {
  if (steps.size() < 2) return std::nullopt;
  const Watched clean = clean_tail(steps);
  const auto compiles = static_cast<std::size_t>(
      std::count_if(steps.begin() + 1, steps.end(), [](const WatchedStep& step) { return step.compiled; }));
  if (clean.empty() && compiles >= most_compiles) {
    const std::size_t count = std::min(steps.size() - 1, kSteadyWindow);
    return SteadySteps{steps.size() - count, count, count,
                       fmt::format("it compiled again in {} of {} steps", compiles, steps.size() - 1), true};
  }
  if (clean.size() < 2)
    return steps.size() < kMostWatchedSteps ? std::nullopt : std::optional(best_steps(steps));
  const std::size_t period = period_of(clean);
  const std::size_t fewest = period * std::max<std::size_t>(2, kSteadyWindow / period);
  const std::size_t wanted = start_ns ? std::max(fewest, steps_to_time(clean, *start_ns)) : fewest;
  const bool is_late = sum_ns(clean) > kPatienceNs || steps.size() >= kMostWatchedSteps;
  if (clean.size() < wanted && !is_late) return std::nullopt;
  const std::size_t count = std::min(wanted, clean.size());
  SteadySteps steady =
      count < period ? last_of(steps, count, count) : last_of(steps, count / period * period, period);
  // The last of the prefetched batches go as the first of a round would, so the round before counts too.
  const std::size_t lead_in = period > 1 ? period : 0;
  const bool drains =
      lives_on_prefetch(clean.last(std::min(clean.size(), steady.count + lead_in)), steady.period);
  const bool is_calm = is_even(clean.last(steady.count), steady.period);
  if (!is_late && (drains || (!is_calm && clean.size() < std::max(kMostCleanSteps, 2 * fewest))))
    return std::nullopt;
  if (!is_calm && period == 1 && !drains && clean.size() >= kNoisyWindow)
    steady = last_of(steps, std::max(count, kNoisyWindow));
  const double drift = drift_of(clean.last(steady.count), steady.period);
  if (drift > kDoubtfulDrift) steady.doubt = fmt::format("their time still changed by {:.0f}%", 100 * drift);
  steady.lives_on_prefetch = drains;
  if (drains)
    steady.doubt = "the DataLoader was still using up what it had prefetched, so later steps may wait for it";
  return steady;
}

SteadySteps best_steps(const std::vector<WatchedStep>& steps, bool only_times) {
  const std::string seen = "only " + counted(std::ssize(steps), "step") + " could be watched";
  // The last ones may have been traced.
  for (Watched earlier = steps; !earlier.empty(); earlier = earlier.first(earlier.size() - 1)) {
    const std::size_t count =
        std::min(clean_tail(earlier).size(), only_times ? kMostTimedSteps : kSteadyWindow);
    if (count > 0)
      return {earlier.size() - count, count, 1, seen, false, lives_on_prefetch(earlier.last(count), 1)};
  }
  const WatchedStep& last = steps.back();
  const char* flaw = last.compiled ? "compiling" : last.profiled ? "a profiler's cost" : "warming up";
  return {steps.size() - 1, 1, 1, fmt::format("{}, and the time includes {}", seen, flaw)};
}

}  // namespace fusescope
