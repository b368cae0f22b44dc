#include "core/trace/steadiness.h"

#include <gmock/gmock.h>

#include <functional>

namespace fusescope {
namespace {

// Feeds steps until they are judged, and returns them with the verdict.
std::pair<std::vector<WatchedStep>, SteadySteps> watch(const std::function<WatchedStep(int)>& step_at,
                                                       std::optional<double> start_ns = {}) {
  std::vector<WatchedStep> steps;
  std::optional<SteadySteps> steady;
  while (!(steady = steady_steps(steps, 4, start_ns)))
    steps.push_back(step_at(static_cast<int>(steps.size())));
  return {steps, *steady};
}

TEST(Steadiness, WarmUpAndCompilingAreLeftOut) {
  const auto [steps, steady] = watch([](int number) {
    return WatchedStep{number < 3 ? 1e9 : 1e7, number == 2};
  });
  EXPECT_EQ(std::pair(steady.first, steady.count), std::pair(3UL, 8UL));
  EXPECT_FALSE(steady.doubt);
}

TEST(Steadiness, StepsThatKeepGettingSlowerAreInDoubt) {
  const auto [steps, steady] = watch([](int number) { return WatchedStep{1e6 * (1 + number)}; });
  EXPECT_LT(steps.size(), 20);
  EXPECT_THAT(steady.doubt.value_or(""), testing::HasSubstr("still changed"));
}

TEST(Steadiness, StepsThatAreOnlyTimedAreMoreButNoisyOnesTakeNoLonger) {
  EXPECT_EQ(watch([](int) { return WatchedStep{1e7}; }, 1e9).second.count, 15);
  const auto noisy = [](int number) { return WatchedStep{1e7 * (1 + number % 3)}; };
  EXPECT_EQ(watch(noisy, 1e9).first.size(), watch(noisy).first.size());
}

TEST(Steadiness, ADearStartIsTimedForMoreSteps) {
  const auto even = [](int) { return WatchedStep{1e7}; };
  EXPECT_EQ(watch(even, 5.9e9).second.count, 30);
  EXPECT_EQ(watch(even, 60e9).second.count, 48);
  EXPECT_EQ(best_steps(std::vector<WatchedStep>(30, {1e7}), true).count, 29);
}

TEST(Steadiness, SlowStepsAreNotWaitedForLong) {
  EXPECT_EQ(watch([](int) { return WatchedStep{1e10}; }).first.size(), 3);
}

TEST(Steadiness, PrefetchedBatchesAreUsedUpAndBurstsAveraged) {
  const auto [steps, steady] = watch([](int number) {
    const bool waits = number >= 16 && number % 4 == 0;
    return WatchedStep{waits ? 9e7 : 1e7, false, false, 4, number < 16 ? 15 - number : 3 - number % 4};
  });
  double sum_ns = 0;
  for (std::size_t place = 0; place < steady.count; ++place) sum_ns += steps[steady.first + place].ns;
  EXPECT_EQ(steady.period, 4);
  EXPECT_DOUBLE_EQ(sum_ns / static_cast<double>(steady.count), 3e7);
}

TEST(Steadiness, AScriptThatEndsGivesItsUntracedSteps) {
  const SteadySteps best = best_steps({{1e9}, {1e7}, {1e7}, {3e7, false, true}});
  EXPECT_EQ(std::pair(best.first, best.count), std::pair(1UL, 2UL));
  EXPECT_THAT(*best_steps({{1e9, true}}).doubt, testing::HasSubstr("includes compiling"));
}

}  // namespace
}  // namespace fusescope
