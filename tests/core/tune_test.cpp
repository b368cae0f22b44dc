#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>
#include <random>

#include "core/tune/epochs.h"
#include "core/tune/search.h"
#include "core/views/tuning_summary.h"

// The search, on made-up scripts whose steps and values are functions of the switches.
namespace fusescope {
namespace {

using testing::HasSubstr;
using enum Switch;

using MadeUpScript = std::function<void(const TrialRequest&, TrialResult&)>;

Sketch sketch(std::string group, double value) {
  return {std::move(group), "1", "float32[1]", 1, 0, {value}, std::abs(value)};
}

void set_step(TrialResult& result, double ms) {
  result.record.steps_ns.assign(8, ms * 1e6);
  result.steps.assign(40, {ms * 1e6});
}

Tuning tuned(const MadeUpScript& script, const std::vector<Switch>& switches,
             std::optional<double> budget_s = 1000, int room = 1, bool is_compiled = true) {
  const TrialRunner run = [&](const TrialRequest& request) {
    TrialResult result{.record = {.compile_s = 5, .wall_s = 10}, .values = {sketch("gradient", 1)}};
    for (const auto& [which, use] : request.uses) {
      result.code[which] = use;
      result.record.switches.push_back(use_text(which, use));
    }
    script(request, result);
    return result;
  };
  TrialResult first = run({.is_first = true});
  first.room_for_starts = room;
  first.traced.real_steps.push_back({.compiler = is_compiled ? "inductor" : "eager"});
  std::vector<SwitchCandidate> candidates;
  candidates.reserve(switches.size());
  for (const Switch which : switches)
    candidates.push_back({which, "on", {}, std::pow(0.01, static_cast<double>(candidates.size()))});
  const TrialsRunner run_all = [&](const std::vector<TrialRequest>& requests) {
    std::vector<TrialResult> results;
    std::ranges::transform(requests, std::back_inserter(results), run);
    return results;
  };
  return search_switches(first, candidates, run_all, {budget_s});
}

// The host needs 30 ms without CUDA graphs, and the GPU 15 ms without a fused optimizer.
void host_bound(const TrialRequest& request, TrialResult& result) {
  set_step(result, !request.uses.contains(kCudaGraphs)      ? 30
                   : request.uses.contains(kFusedOptimizer) ? 12
                                                            : 15);
}

TEST(Search, ASwitchGetsAnotherChanceOnceTheLimitHasMoved) {
  const Tuning tuning = tuned(host_bound, {kFusedOptimizer, kCudaGraphs});
  EXPECT_EQ(tuning.kept.size(), 2);
  EXPECT_EQ(tuning.outcomes[0].gain_ns, 3e6);
  EXPECT_EQ(tuning.outcomes[1].gain_ns, 18e6);  // Beside the other, not the 15 ms that it won alone
}

TEST(Search, ASwitchThatALaterOneMakesNeedlessIsDropped) {
  const auto script = [](const TrialRequest& request, TrialResult& result) {
    set_step(result, request.uses.contains(kCudaGraphs) ? 10 : request.uses.empty() ? 30 : 25);
  };
  const Tuning tuning = tuned(script, {kFusedOptimizer, kCudaGraphs});
  EXPECT_EQ(tuning.kept, (Uses{{kCudaGraphs, "on"}}));
  EXPECT_THAT(tuning.outcomes[0].reason, HasSubstr("nothing beside the others"));
}

TEST(Search, TheBudgetKeepsTheBestSoFar) {
  const Tuning tuning = tuned(host_bound, {kCudaGraphs, kFusedOptimizer}, 36);
  EXPECT_EQ(tuning.kept, (Uses{{kCudaGraphs, "on"}}));
  EXPECT_THAT(tuning.outcomes[1].reason, HasSubstr("--budget"));
}

const std::vector kEightSwitches{
    kFusedOptimizer, kAttentionBackend, kCudaGraphs, kConstantMask, kCompiledClipping,
    kTf32,           kCudnnAutotuner,   kMalloc};

TEST(Search, SideBySideAllSwitchesFitTheDefaultBudget) {
  const auto script = [&](const TrialRequest& request, TrialResult& result) {
    set_step(result, 20 - 2 * static_cast<double>(request.uses.size()));
    result.record.wall_s = 25;
  };
  EXPECT_LT(tuned(script, kEightSwitches, std::nullopt).kept.size(), 5);
  EXPECT_GE(tuned(script, kEightSwitches, std::nullopt, 5).kept.size(), 5);
  for (const SwitchOutcome& own : tuned(script, kEightSwitches, 400, 5).outcomes)
    EXPECT_EQ(own.outcome, Outcome::kKept) << own.name << own.reason;
}

TEST(Search, SideBySideItFindsTheSame) {
  for (const int room : {2, 3, 6}) {
    EXPECT_EQ(tuned(host_bound, {kFusedOptimizer, kTf32, kCudaGraphs}, 1000, room).kept,
              (Uses{{kFusedOptimizer, "on"}, {kCudaGraphs, "on"}}));
  }
}

// Each switch wins 2 ms, and a start takes so long that the budget has room for one round of compiling.
void slow_to_compile(const TrialRequest& request, TrialResult& result) {
  set_step(result, 20 - 2 * static_cast<double>(request.uses.size()));
  result.record.compile_s = request.uses.contains(kCompile) ? 100 : 0;
  result.record.wall_s = 10 + *result.record.compile_s;
}

const std::vector kStackedSwitches{kCompile, kCudaGraphs, kConstantMask, kAttentionBackend};

TEST(Search, OneRoundOfCompilingFindsAWholeStack) {
  const Tuning tuning = tuned(slow_to_compile, kStackedSwitches, 200, 8, false);
  EXPECT_EQ(tuning.kept.size(), kStackedSwitches.size());
  for (const SwitchOutcome& own : tuning.outcomes) EXPECT_EQ(own.gain_ns, 2e6) << own.name;
}

TEST(Search, AStackIsKeptOnlyWithoutItsBadSwitch) {
  const std::vector<std::function<void(TrialResult&)>> faults{
      [](TrialResult& result) { set_step(result, result.steps.front().ns / 1e6 + 5); },
      [](TrialResult& result) { result.asides[kCudaGraphs] = "the script keeps a graph"; },
      [](TrialResult& result) { result.values = {sketch("gradient", 2)}; },
      [](TrialResult& result) { result.code.erase(kCudaGraphs); },
      [](TrialResult& result) { result = {.end = TrialEnd::kFailed}; }};
  for (const auto& fault : faults) {
    const auto script = [&](const TrialRequest& request, TrialResult& result) {
      slow_to_compile(request, result);
      if (request.uses.contains(kCudaGraphs)) fault(result);
    };
    EXPECT_EQ(tuned(script, kStackedSwitches, 5000, 8, false).kept,
              (Uses{{kCompile, "on"}, {kConstantMask, "on"}, {kAttentionBackend, "on"}}))
        << &fault - faults.data();
  }
}

TEST(Search, AFullRoundHoldsTheCheckThatCompilesAndTheOtherChecksShareOne) {
  std::vector<std::vector<TrialRequest>> rounds;
  const TrialsRunner run = [&](const std::vector<TrialRequest>& requests) {
    rounds.push_back(requests);
    std::vector<TrialResult> results;
    for (const TrialRequest& request : requests) {
      const bool is_redrawn = request.uses.contains(kCudaGraphs) && !request.without_chance;
      results.push_back({.values = {sketch("gradient", is_redrawn ? 2 : 1)}, .code = request.uses});
      results.back().record.switches.resize(request.uses.size());
      set_step(results.back(), request.uses.contains(kCudaGraphs) ? 10 : 20);
    }
    return results;
  };
  TrialResult first = run({{}}).front();
  first.room_for_starts = 4;
  first.model_draws = true;
  first.traced.real_steps.push_back({.compiler = "inductor", .ops = {{.dtype = "bfloat16"}}});
  const std::vector<SwitchCandidate> candidates{
      {kCudaGraphs, "on", {}, 3}, {kCombinedKernels, "on", {}, 2}, {kAttentionBackend, "efficient", {}, 1}};
  EXPECT_EQ(search_switches(first, candidates, run, {}).kept, (Uses{{kCudaGraphs, "on"}}));
  ASSERT_EQ(rounds.at(1).size(), 4);
  EXPECT_TRUE(rounds[1].back().without_chance && rounds[1].back().uses.contains(kCudaGraphs));
  EXPECT_EQ(std::ranges::count(rounds.at(2), true, &TrialRequest::values_only), 2);
}

TEST(Search, TheStackIsBuiltOnTheBetterOfTwoUses) {
  std::vector<Uses> compiled;
  const TrialsRunner run = [&](const std::vector<TrialRequest>& requests) {
    std::vector<TrialResult> results(requests.size(),
                                     {.record = {.wall_s = 1}, .values = {sketch("gradient", 1)}});
    for (std::size_t index = 0; index < requests.size(); ++index) {
      const Uses& uses = results[index].code = requests[index].uses;
      const double ms = !uses.contains(kAttentionBackend)            ? 40
                        : uses.at(kAttentionBackend) == "cudnn last" ? 20
                                                                     : 30;
      set_step(results[index], ms - (uses.contains(kCompile) ? 10 : 0));
      if (uses.contains(kCompile)) compiled.push_back(uses);
    }
    return results;
  };
  TrialResult first = run({{}}).front();
  first.room_for_starts = 4;
  const std::vector<SwitchCandidate> candidates{{kAttentionBackend, "cudnn last", {}, 2, {}, true},
                                                {kAttentionBackend, "efficient", {}, 1, {}, true},
                                                {kCompile, "on", {}, 1}};
  EXPECT_FALSE(search_switches(first, candidates, run, {}).trials.empty());
  EXPECT_EQ(compiled.at(0), (Uses{{kCompile, "on"}, {kAttentionBackend, "cudnn last"}}));
}

TEST(Search, AShortJobGetsTheBestCompilingThatPaysOff) {
  const auto kept = [](std::int64_t job_steps) {
    const auto script = [&](const TrialRequest& request, TrialResult& result) {
      const auto [step_ms, compile_ns] = request.uses.contains(kCompile)       ? std::pair(10, 60e9)
                                         : request.uses.contains(kEagerGraphs) ? std::pair(12, 20e9)
                                         : request.uses.empty()                ? std::pair(30, 0.0)
                                                                               : std::pair(15, 5e9);
      set_step(result, step_ms);
      result.steps.front() = {.ns = compile_ns + 3e7, .compile_ns = compile_ns};
      result.job_steps = job_steps;
    };
    return tuned(script, {kCompile, kCompiledLayers, kEagerGraphs}, 1000, 4, false).kept;
  };
  EXPECT_EQ(kept(100'000), (Uses{{kCompile, "on"}}));
  EXPECT_EQ(kept(2000), (Uses{{kEagerGraphs, "on"}}));
  EXPECT_EQ(kept(1000), (Uses{{kCompiledLayers, "on"}}));
  EXPECT_EQ(kept(100), Uses{});
}

// Starts differ by 8%, and the steps of one start by only 1%, so many a single trial looks firm.
MadeUpScript noisy(std::mt19937& chance, double ratio) {
  return [&chance, ratio](const TrialRequest& request, TrialResult& result) {
    const double level_ns = 1e7 * std::lognormal_distribution(0.0, 0.08)(chance) /
                            (request.uses.contains(kFusedOptimizer) ? ratio : 1);
    for (int step = 0; step < 40; ++step)
      result.steps.push_back({level_ns * std::lognormal_distribution(0.0, 0.01)(chance)});
    for (int step = 0; step < 15; ++step) result.record.steps_ns.push_back(result.steps[step].ns);
  };
}

TEST(Search, TenNoisyTuningsWithoutAGainKeepNoSwitch) {
  int confirmations = 0;
  for (int seed = 0; seed < 10; ++seed) {
    std::mt19937 chance(seed);
    const Tuning tuning = tuned(noisy(chance, 1), kEightSwitches, 1000, seed % 2 == 0 ? 1 : 4);
    EXPECT_THAT(tuning.kept, testing::IsEmpty()) << seed;
    confirmations += confirmed_gain(tuning.trials) ? 1 : 0;
  }
  EXPECT_GE(confirmations, 3);  // The search alone was fooled so often.
}

TEST(Search, ANoisyGainIsKeptAndItsIntervalHoldsTheTruth) {
  for (int seed = 0; seed < 10; ++seed) {
    std::mt19937 chance(seed);
    const Tuning tuning = tuned(noisy(chance, 1.6), {kFusedOptimizer});
    ASSERT_EQ(tuning.kept.size(), 1) << seed;
    const Interval range = confirmed_gain(tuning.trials)->speed_up.range;
    EXPECT_THAT(1.6, testing::AllOf(testing::Gt(range.low), testing::Lt(range.high))) << seed;
  }
}

TEST(Search, AMachineThatChangesItsSpeedBeforeTheConfirmationIsPointedOut) {
  const auto wander = [](double searched_ms, double confirmed_ms, bool waits_for_workers = false) {
    const auto script = [=](const TrialRequest& request, TrialResult& result) {
      set_step(result, !request.uses.empty() ? 0.5 : request.watch_s > 0 ? confirmed_ms : searched_ms);
      result.waits_for_workers = waits_for_workers;
    };
    const Tuning tuning = tuned(script, {kCudaGraphs}, 1000, 4);
    EXPECT_EQ(tuning.kept.size(), 1);
    fusescope::Run run{.script_trials = tuning.trials};
    if (tuning.wander) run.facts.push_back({"run", std::string(kWanderFact), *tuning.wander});
    return tuning_summary(run).front().text;
  };
  EXPECT_THAT(wander(31.2, 25.5), HasSubstr("31.2 ms during the search, and 25.5 ms when"));
  EXPECT_THAT(wander(25.5, 31.2), HasSubstr("25.5 ms during the search, and 31.2 ms when"));
  for (const std::string& text : {wander(35.7, 32.5), wander(1.3, 1), wander(31.2, 25.5, true)})
    EXPECT_THAT(text, testing::Not(HasSubstr("during the search")));
}

TEST(Search, TheGainIsOfTheMeanStepWithItsEvaluations) {
  const auto script = [](const TrialRequest& request, TrialResult& result) {
    set_step(result, request.uses.empty() ? 20 : 10);
    for (const int step : {10, 20, 30})
      result.steps[step] = {.ns = result.steps[step].ns + 1e8, .has_event = true};
  };
  const Tuning tuning = tuned(script, {kFusedOptimizer});
  EXPECT_NEAR(confirmed_gain(tuning.trials)->speed_up.ratio(), 30.0 / 20, 1e-9);
  EXPECT_EQ(tuning.confirmed_steps, "12 to 31");
}

TEST(Search, WhatASwitchDoesToTheStartOfEachEpochCounts) {
  const auto script = [](const TrialRequest& request, TrialResult& result) {
    const bool has_more = request.uses.contains(kLoaderWorkers);
    set_step(result, has_more ? 18 : 20);
    result.values = {sketch("batch", 1)};
    for (const int step : {16, 32}) {
      if (!request.uses.contains(kPersistentWorkers))
        result.steps[step] = {.ns = has_more ? 8e8 : 2e8, .has_event = true};
    }
  };
  EXPECT_THAT(tuned(script, {kLoaderWorkers}).outcomes[0].reason, testing::StartsWith("slower"));
  EXPECT_EQ(tuned(script, {kPersistentWorkers, kLoaderWorkers}).kept.size(), 2);
}

TEST(Search, GainsThatAreFirmOnlyTogetherAreKeptTogether) {
  const auto script = [](const TrialRequest& request, TrialResult& result) {
    set_step(result, 100 - 7 * static_cast<double>(request.uses.size()));
    result.record.steps_ns.resize(3);  // Too few for an interval
  };
  EXPECT_EQ(tuned(script, {kFusedOptimizer, kCudaGraphs}, 45, 4).kept.size(), 2);
}

TEST(Search, StepsThatLiveOnPrefetchedBatchesShowNoGain) {
  const auto script = [](const TrialRequest& request, TrialResult& result) {
    set_step(result, 44);
    result.waits_for_workers = true;
    for (int step = 0; step < 40; ++step)
      result.steps[step].ns = step < 24 ? (request.uses.empty() ? 30e6 : 15e6) : step % 8 == 0 ? 240e6 : 16e6;
  };
  EXPECT_EQ(tuned(script, {kCudaGraphs}).outcomes[0].reason, "not firmly faster, 44.0 ms against 44.0 ms");
}

TEST(Search, ShortEpochsAreTimedWholeFromTheSecondOn) {
  TrialResult result{.epoch_batches = 10};
  for (int step = 0; step < 45; ++step)
    result.steps.push_back({step == 9 ? 9e8 : step % 10 == 0 ? 11e7 : 1e7});
  result.steps[12].compile_ns = 1;
  ASSERT_EQ(short_epoch_steps(result), 10);
  time_by_epochs(10, result);
  EXPECT_THAT(result.record.steps_ns, testing::ElementsAre(2e7, 2e7));

  result.epoch_batches = 201;
  EXPECT_EQ(short_epoch_steps(result), std::nullopt);
  result.epoch_batches = 10;
  result.obstacles[kPersistentWorkers] = "no DataLoader starts workers in each epoch";
  EXPECT_EQ(short_epoch_steps(result), std::nullopt);
}

TEST(Search, UnevenStepsAreComparedInPairs) {
  const auto script = [](const TrialRequest& request, TrialResult& result) {
    for (int step = 0; step < 30; ++step)
      result.steps.push_back({request.uses.empty() && step % 5 < 2 ? 150e6 : 45e6});
    for (const TrialStep& step : result.steps) result.record.steps_ns.push_back(step.ns);
  };
  EXPECT_EQ(tuned(script, {kAttentionBackend}).kept.size(), 1);  // Their medians are equal.
}

TEST(Search, CompilingIsLeftOutOfAJobTooShortForIt) {
  const auto outcome = [](std::int64_t job_steps) {
    const auto script = [&](const TrialRequest& request, TrialResult& result) {
      set_step(result, 30 - 10 * static_cast<double>(request.uses.size()));
      if (request.uses.contains(kCudaGraphs)) result.steps.front() = {.ns = 20e9, .compile_ns = 20e9};
      result.job_steps = job_steps;
    };
    return tuned(script, {kFusedOptimizer, kCudaGraphs});
  };
  EXPECT_EQ(outcome(100).kept, (Uses{{kFusedOptimizer, "on"}}));
  EXPECT_THAT(outcome(100).outcomes[1].reason, HasSubstr("the job has 100"));
  EXPECT_NEAR(confirmed_gain(outcome(100).trials)->speed_up.ratio(), 1.5, 1e-9);
  EXPECT_EQ(outcome(5000).kept.size(), 2);
}

TEST(Search, ALuckyStartIsNotTakenForAGain) {
  int starts = 0;
  const auto script = [&](const TrialRequest& /*request*/, TrialResult& result) {
    const double ms = starts++ == 0 ? 11 : 10;
    for (int step = 0; step < 8; ++step) result.record.steps_ns.push_back((ms + 0.06 * step) * 1e6);
    result.steps.assign(40, {ms * 1e6});
  };
  EXPECT_THAT(tuned(script, {kFusedOptimizer}).kept, testing::IsEmpty());
}

TEST(Search, RoundingThatTheModelMagnifiesIsNoFault) {
  const auto outcome = [](double by_nudge) {
    const auto script = [&](const TrialRequest& request, TrialResult& result) {
      host_bound(request, result);
      result.values = {sketch("gradient", request.nudge > 0 ? 1 + by_nudge : request.uses.empty() ? 1 : 1.1)};
    };
    return tuned(script, {kCudaGraphs});
  };
  EXPECT_THAT(outcome(0.001).outcomes[0].reason, HasSubstr("gradient 1 is off by 10.00%"));
  EXPECT_THAT(outcome(0.05).values, HasSubstr("gradients to 10%"));
  EXPECT_THAT(outcome(0.5).kept, testing::IsEmpty());
  EXPECT_THAT(outcome(0.5).outcomes[0].reason, HasSubstr("could not be checked"));
}

TEST(Search, GradientsThatRoundingTurnsAreComparedInSize) {
  const auto outcome = [](double size) {
    const auto script = [&](const TrialRequest& request, TrialResult& result) {
      host_bound(request, result);
      const bool is_plain = request.uses.empty() && request.nudge == 0;
      result.values = {sketch("gradient", is_plain ? 1 : request.uses.empty() ? -1 : -size)};
    };
    return tuned(script, {kCudaGraphs});
  };
  EXPECT_THAT(outcome(1.02).values, HasSubstr("gradients in size to 2%"));
  EXPECT_THAT(outcome(1.5).outcomes[0].reason, HasSubstr("the size of gradient 1 is off by 50.00%"));
}

TEST(Search, ASwitchThatStepsAsideInItsTrialIsNotKept) {
  const auto script = [](const TrialRequest& request, TrialResult& result) {
    host_bound(request, result);
    result.asides[kCudaGraphs] = "the script keeps a graph";
  };
  EXPECT_EQ(tuned(script, {kCudaGraphs}).outcomes[0].reason,
            "it stepped aside, since the script keeps a graph");
}

TEST(Search, ASwitchThatStepsAsideOnlyLaterGoesWithThoseThatNeedIt) {
  const auto script = [](const TrialRequest& request, TrialResult& result) {
    set_step(result, 40 - 10 * static_cast<double>(request.uses.size()));
    if (request.watch_s > 0 && request.uses.contains(kCompile)) result.asides[kCompile] = "compiling failed";
  };
  const Tuning tuning = tuned(script, {kFusedOptimizer, kCompile, kCudaGraphs}, 1000, 1, false);
  EXPECT_EQ(tuning.kept, (Uses{{kFusedOptimizer, "on"}}));
  EXPECT_EQ(tuning.outcomes[2].reason, "in a longer run `compile` stepped aside, since compiling failed");
  EXPECT_NEAR(confirmed_gain(tuning.trials)->speed_up.ratio(), 40.0 / 30, 1e-9);
}

TEST(Search, NoRoundBeginsThatTheLastOneSaysWillBeCut) {
  for (int budget_s = 60; budget_s < 200; budget_s += 5) {
    const auto script = [&](const TrialRequest& request, TrialResult& result) {
      set_step(result, 20 - 2 * static_cast<double>(request.uses.size()));
      result.record = {.switches = result.record.switches,
                       .steps_ns = result.record.steps_ns,
                       .wall_s = request.is_first ? 10.0 : 25.0};  // Side by side, they slow each other.
      EXPECT_GT(request.limit_s.value_or(INFINITY), result.record.wall_s) << budget_s;
    };
    EXPECT_FALSE(tuned(script, kEightSwitches, budget_s, 2).kept.empty());
  }
}

TEST(Search, OtherBatchesAreNeverExcused) {
  const auto script = [](const TrialRequest& request, TrialResult& result) {
    set_step(result, request.uses.empty() ? 30 : 10);
    result.values = {sketch("batch", request.uses.empty() ? 1 : 1.0001)};
  };
  EXPECT_THAT(tuned(script, {kLoaderWorkers}).outcomes[0].reason, HasSubstr("other data"));
}

TEST(Agreement, AValueThatIsNoLongerFiniteIsAFaultAtAnyTolerance) {
  Sketch overflowed = sketch("loss", 1);
  overflowed.not_finite = 1;
  const Sketches nudged{sketch("loss", 5)};
  EXPECT_TRUE(agreement_of({overflowed}, {sketch("loss", 1)}, true, &nudged).failure);
}

}  // namespace
}  // namespace fusescope
