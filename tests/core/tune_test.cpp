#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>

#include "core/tune/search.h"

// The search, on made-up scripts whose steps and values are functions of the switches.
namespace fusescope {
namespace {

using testing::HasSubstr;

using MadeUpScript = std::function<void(const TrialRequest&, TrialResult&)>;

Sketch sketch(std::string group, double value) {
  return {std::move(group), "1", "float32[1]", 1, 0, {value}};
}

void set_step(TrialResult& result, double ms) { result.record.steps_ns.assign(8, ms * 1e6); }

Tuning tuned(const MadeUpScript& script, const std::vector<std::string>& names,
             std::optional<double> budget_s = 1000) {
  const TrialRunner run = [&](const TrialRequest& request) {
    TrialResult result{.record = {.status = "ok", .compile_s = 5, .wall_s = 10},
                       .values = {sketch("gradient", 1)}};
    for (const auto& [name, use] : request.uses) result.code[name] = name;
    script(request, result);
    return result;
  };
  TrialResult first = run({.is_first = true});
  first.traced.real_steps.push_back({.compiler = "inductor"});
  std::vector<SwitchCandidate> candidates;
  candidates.reserve(names.size());
  for (const std::string& name : names)
    candidates.push_back(
        {switch_named(name), "on", {}, std::pow(0.01, static_cast<double>(candidates.size()))});
  return search_switches(first, candidates, run, {budget_s});
}

// The host needs 30 ms without CUDA graphs, and the GPU 15 ms without a fused optimizer.
void host_bound(const TrialRequest& request, TrialResult& result) {
  set_step(result, !request.uses.contains("cuda graphs")      ? 30
                   : request.uses.contains("fused optimizer") ? 12
                                                              : 15);
}

TEST(Search, ASwitchGetsAnotherChanceOnceTheLimitHasMoved) {
  const Tuning tuning = tuned(host_bound, {"fused optimizer", "cuda graphs"});
  EXPECT_EQ(tuning.kept.size(), 2);
  EXPECT_EQ(tuning.outcomes[0].gain_ns, 3e6);
  EXPECT_EQ(tuning.outcomes[1].gain_ns, 18e6);  // Beside the other, not the 15 ms that it won alone
}

TEST(Search, ASwitchThatALaterOneMakesNeedlessIsDropped) {
  const auto script = [](const TrialRequest& request, TrialResult& result) {
    set_step(result, request.uses.contains("cuda graphs") ? 10 : request.uses.empty() ? 30 : 25);
  };
  const Tuning tuning = tuned(script, {"fused optimizer", "cuda graphs"});
  EXPECT_EQ(tuning.kept, (Uses{{"cuda graphs", "on"}}));
  EXPECT_THAT(tuning.outcomes[0].reason, HasSubstr("nothing beside the others"));
}

TEST(Search, TheBudgetKeepsTheBestSoFar) {
  const Tuning tuning = tuned(host_bound, {"cuda graphs", "fused optimizer"}, 22);
  EXPECT_EQ(tuning.kept, (Uses{{"cuda graphs", "on"}}));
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
                                {"fused optimizer", "early loss", "cuda graphs", "constant mask",
                                 "compiled clipping", "channels_last", "cudnn autotuner", "pinned batches"},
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
  EXPECT_THAT(tuned(script, {"fused optimizer"}).kept, testing::IsEmpty());
}

TEST(Search, RoundingThatTheModelMagnifiesIsNoFault) {
  const auto outcome = [](double by_nudge) {
    const auto script = [&](const TrialRequest& request, TrialResult& result) {
      host_bound(request, result);
      result.values = {sketch("gradient", request.nudge > 0 ? 1 + by_nudge : request.uses.empty() ? 1 : 1.1)};
    };
    return tuned(script, {"cuda graphs"});
  };
  EXPECT_THAT(outcome(0.001).outcomes[0].reason, HasSubstr("gradient 1 is off by 10.00%"));
  EXPECT_THAT(outcome(0.05).values, HasSubstr("gradients to 10%"));
  EXPECT_THAT(outcome(0.5).values, HasSubstr("Unchecked: gradients"));
}

TEST(Search, OtherBatchesAreNeverExcused) {
  const auto script = [](const TrialRequest& request, TrialResult& result) {
    set_step(result, request.uses.empty() ? 30 : 10);
    result.values = {sketch("batch", request.is_first ? 1 : 1.0001)};
  };
  EXPECT_THAT(tuned(script, {"loader workers"}).outcomes[0].reason, HasSubstr("other data"));
}

TEST(Agreement, AValueThatIsNoLongerFiniteIsAFaultAtAnyTolerance) {
  Sketch overflowed = sketch("loss", 1);
  overflowed.not_finite = 1;
  const Sketches nudged{sketch("loss", 5)};
  EXPECT_TRUE(agreement_of({overflowed}, {sketch("loss", 1)}, true, &nudged).failure);
}

}  // namespace
}  // namespace fusescope
