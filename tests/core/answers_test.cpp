#include <gmock/gmock.h>

#include "core/tune/gain.h"
#include "core/tune/plan.h"
#include "core/views/views.h"
#include "tests/core/report_fixture.h"

// What the summary, a plan and its verification may claim.
namespace fusescope {
namespace {

using testing::HasSubstr;
using testing::Not;

// Twelve samples, which lie up to `spread` of the time to either side.
std::vector<double> spread_ns(double us, double spread = 0) {
  std::vector<double> samples_ns(12);
  for (std::size_t index = 0; index < samples_ns.size(); ++index)
    samples_ns[index] = 1000 * us * (1 + spread * (static_cast<double>(index) / 5.5 - 1));
  return samples_ns;
}

KernelProfile timed_step(const std::string& provider, double us, double spread = 0) {
  return {.name = provider,
          .context = Context::kStep,
          .provider = provider,
          .device = "cuda:0",
          .steps_ns = spread_ns(us, spread)};
}

// Inductor wins 300 us in the region `large`, and 9 us in `small`.
Run eager_run(double step_us) {
  Run run = fixture::small_run();
  for (Region& region : run.regions) region.incumbent = "eager";
  run.kernel_profiles = {timed_step("eager", step_us)};
  return run;
}

Cell worth_of(const Run& run, const char* topic) {
  return summary_view(run).where("topic", topic).at(0, "worth_us");
}

TEST(Summary, CountsOnlyFirmGaps) {
  fusescope::Run run = eager_run(1000);
  EXPECT_EQ(worth_of(run, "recoverable"), Cell(309.0));
  std::vector<Sample>& samples = run.measurements.at(2).series.front().samples;
  for (std::size_t index = 0; index < 5; ++index) samples[index].duration_ns = 900'000;
  EXPECT_EQ(worth_of(run, "recoverable"), Cell(9.0));
  run.measurements.front().gpu_wait_share = 0.5;
  EXPECT_EQ(worth_of(run, "recoverable"), Cell(0.0));
}

TEST(Summary, NeverPromisesMoreThanTheStep) {
  const fusescope::Run run = eager_run(200);
  EXPECT_EQ(worth_of(run, "recoverable"), Cell());
  EXPECT_EQ(worth_of(run, "largest gap"), Cell());
  EXPECT_THAT(std::get<std::string>(summary_view(run).where("topic", "recoverable").at(0, "finding")),
              Not(HasSubstr("309")));
}

TEST(PlanGains, TheGraphsThatMoveShareTheStepsGain) {
  fusescope::Run run = eager_run(1000);
  run.kernel_profiles.push_back(timed_step("inductor", 600));
  for (const auto& [graph, candidate, us] :
       {std::tuple{"a", "eager", 500}, {"a", "inductor", 200}, {"b", "eager", 300}, {"b", "inductor", 200}})
    run.trials.push_back({"graph", graph, "", 1, candidate, {}, spread_ns(us)});
  const Plan plan = make_plan(run);
  EXPECT_DOUBLE_EQ(plan.graphs.at("a").gain_us, 300);
  EXPECT_DOUBLE_EQ(plan.graphs.at("b").gain_us, 100);
  EXPECT_DOUBLE_EQ(plan.predicted_gain_us, 400);
}

TEST(Verification, TellsNoHelpFromNoAnswer) {
  const auto gain = [](const std::vector<double>& planned_ns) {
    return gain_of({.record = {.steps_ns = planned_ns}}, {.record = {.steps_ns = spread_ns(1000)}});
  };
  EXPECT_EQ(doubt_about(gain(spread_ns(500)), false), "");
  EXPECT_THAT(doubt_about(gain(spread_ns(1000)), false), HasSubstr("does not help"));
  EXPECT_THAT(doubt_about(gain(spread_ns(1200)), false), HasSubstr("does not help"));
  EXPECT_THAT(doubt_about(gain(spread_ns(1200)), false, true), HasSubstr("took the cores"));
  for (const std::string& unclear :
       {doubt_about(gain(spread_ns(900, 0.5)), false), doubt_about(gain(spread_ns(1200)), true)})
    EXPECT_THAT(unclear, testing::AllOf(HasSubstr("cannot tell"), Not(HasSubstr("does not help"))));
}

}  // namespace
}  // namespace fusescope
