#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>

#include "core/tune/search.h"

// The search, on made-up scripts whose steps and values are functions of the switches.
namespace fusescope {
namespace {

using testing::HasSubstr;
using enum Switch;

using MadeUpScript = std::function<void(const TrialRequest&, TrialResult&)>;

Sketch sketch(std::string group, double value) {
  return {std::move(group), "1", "float32[1]", 1, 0, {value}, std::abs(value)};
}

void set_step(TrialResult& result, double ms) { result.record.steps_ns.assign(8, ms * 1e6); }

Tuning tuned(const MadeUpScript& script, const std::vector<Switch>& switches,
             std::optional<double> budget_s = 1000) {
  const TrialRunner run = [&](const TrialRequest& request) {
    TrialResult result{.record = {.compile_s = 5, .wall_s = 10}, .values = {sketch("gradient", 1)}};
    for (const auto& [which, use] : request.uses) result.code[which] = use;
    script(request, result);
    return result;
  };
  TrialResult first = run({.is_first = true});
  first.traced.real_steps.push_back({.compiler = "inductor"});
  std::vector<SwitchCandidate> candidates;
  candidates.reserve(switches.size());
  for (const Switch which : switches)
    candidates.push_back({which, "on", {}, std::pow(0.01, static_cast<double>(candidates.size()))});
  return search_switches(first, candidates, run, {budget_s});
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
  const Tuning tuning = tuned(host_bound, {kCudaGraphs, kFusedOptimizer}, 22);
  EXPECT_EQ(tuning.kept, (Uses{{kCudaGraphs, "on"}}));
  EXPECT_THAT(tuning.outcomes[1].reason, HasSubstr("--budget"));
}

TEST(Search, TheDefaultBudgetStaysWithinFiveColdStarts) {
  for (const double cold_s : {18.0, 100.0}) {
    double spent_s = 0;
    const auto script = [&](const TrialRequest& request, TrialResult& result) {
      set_step(result, 20 - 2 * static_cast<double>(request.uses.size()));
      result.record.compile_s = request.is_first ? 0.4 * cold_s : 0;
      result.record.wall_s = request.is_first ? cold_s : 0.6 * cold_s;
      spent_s += result.record.wall_s;
    };
    const Tuning tuning = tuned(script,
                                {kFusedOptimizer, kAttentionBackend, kCudaGraphs, kConstantMask,
                                 kCompiledClipping, kTf32, kCudnnAutotuner, kLoaderPrefetch},
                                std::nullopt);
    EXPECT_GE(tuning.kept.size(), 4);
    EXPECT_LE(spent_s, 5 * cold_s);
  }
}

TEST(Search, ALuckyStartIsNotTakenForAGain) {
  int starts = 0;
  const auto script = [&](const TrialRequest& /*request*/, TrialResult& result) {
    const double ms = starts++ == 0 ? 11 : 10;
    for (int step = 0; step < 8; ++step) result.record.steps_ns.push_back((ms + 0.06 * step) * 1e6);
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
