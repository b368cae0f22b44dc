#include <gmock/gmock.h>
#include <rapidcheck.h>

#include "core/findings/finding.h"
#include "core/job/job_figures.h"
#include "core/job/job_log.h"

// Jobs of made-up steps, in milliseconds.
namespace fusescope {
namespace {

using Pauses = std::vector<std::pair<Activity, double>>;

LoggedStep logged(std::int64_t number, double ms, const Pauses& pauses = {},
                  Activity activity = Activity::kTrain) {
  LoggedStep step{{number, number, activity, Occasion::kStep, {}, 1, ms * 1e6}};
  for (const auto& [own, own_ms] : pauses)
    step.pauses.push_back(
        {.activity = own, .occasion = Occasion::kExtra, .count = 1, .time_ns = own_ms * 1e6});
  return step;
}

RealStep watched(std::int64_t steps, const std::function<LoggedStep(std::int64_t)>& step_at) {
  JobLog log;
  for (std::int64_t number = 1; number <= steps; ++number) log.add(step_at(number));
  return {.device = "cpu", .phases = {{Phase::kForward, 1e7}}, .job = log.parts()};
}

double cost_ms(const RealStep& step, Activity activity) {
  return job_figures(step)->cost_of(activity).ns / 1e6;
}

TEST(Job, WorkThatComesWithACheckpointIsPartOfIt) {
  const RealStep step = watched(101, [](std::int64_t number) {
    return number % 10 == 0 ? logged(number, 110, {{Activity::kSave, 5}}) : logged(number, 10);
  });
  EXPECT_DOUBLE_EQ(job_figures(step)->mean_step_ns, 20e6);
  EXPECT_NEAR(cost_ms(step, Activity::kSave), 10, 1e-9);
  EXPECT_EQ(job_figures(step)->slow_spans().size(), 10);
}

TEST(Job, APauseThatQueuedKernelsHideCostsNothing) {
  const RealStep step = watched(100, [](std::int64_t number) {
    return number % 10 == 0 ? logged(number, 10, {{Activity::kGc, 4}}) : logged(number, 10);
  });
  EXPECT_EQ(cost_ms(step, Activity::kGc), 0);
}

TEST(Job, LoadingThatAGpuHidesIsTraining) {
  RealStep step = watched(50, [](std::int64_t number) { return logged(number, 10, {{Activity::kLoad, 6}}); });
  EXPECT_NEAR(cost_ms(step, Activity::kLoad), 6, 1e-9);
  step.device = "cuda:0";
  step.ops.emplace_back();
  step.delays.push_back({.cause = Cause::kInput, .cost_ns = 1e6});
  EXPECT_NEAR(cost_ms(step, Activity::kLoad), 1, 1e-9);
  EXPECT_NEAR(cost_ms(step, Activity::kTrain), 9, 1e-9);
}

TEST(Job, ATeacherInEveryStepIsTrainingAndInEverySecondIsNot) {
  const auto with_period = [](std::int64_t period) {
    return watched(101, [=](std::int64_t number) {
      return number % period == 0 ? logged(number, 14, {{Activity::kEvaluate, 4}}) : logged(number, 10);
    });
  };
  EXPECT_EQ(cost_ms(with_period(1), Activity::kEvaluate), 0);
  EXPECT_NEAR(cost_ms(with_period(2), Activity::kEvaluate), 2, 0.1);
}

TEST(Job, WarmUpEndsAndGrowthDoesNot) {
  const auto warming =
      job_figures(watched(200, [](std::int64_t number) { return logged(number, number < 40 ? 30 : 10); }));
  EXPECT_NEAR(warming->first_step(), 40, 5);
  EXPECT_FALSE(warming->growth);
  const auto growing =
      job_figures(watched(200, [](std::int64_t number) { return logged(number, 10 + 0.1 * number); }));
  EXPECT_EQ(growing->first_step(), 2);
  EXPECT_NEAR(growing->growth->cost_ns, 10e6, 0.5e6);
  const auto jumping =
      job_figures(watched(200, [](std::int64_t number) { return logged(number, number < 100 ? 10 : 20); }));
  EXPECT_FALSE(jumping->growth);
}

TEST(Job, RoundsWithoutTrainingAreNoStepsOfATraining) {
  const RealStep step = watched(111, [](std::int64_t number) {
    return logged(number, 10, {}, number > 50 && number <= 60 ? Activity::kPrefill : Activity::kTrain);
  });
  EXPECT_EQ(job_figures(step)->steps, 100);
  EXPECT_NEAR(cost_ms(step, Activity::kEvaluate), 1, 1e-9);
}

TEST(Job, ALongJobKeepsFewPartsAndAllOfItsTime) {
  constexpr std::int64_t kSteps = 10'001;
  const RealStep step = watched(kSteps, [](std::int64_t number) {
    return number % 1000 == 0 ? logged(number, 1010, {{Activity::kEvaluate, 1000}}) : logged(number, 10);
  });
  EXPECT_LT(step.job.size(), 2100);
  EXPECT_EQ(job_figures(step)->last_step(), kSteps);
  EXPECT_NEAR(job_figures(step)->mean_step_ns, 11e6, 1e4);
  const fusescope::Run run{.real_steps = {step}};
  EXPECT_EQ(findings_of(run).front().kind, FindingKind::kEvaluation);
}

TEST(Job, ThePartsOfAnyStepsAddUpToThem) {
  EXPECT_TRUE(rc::check([] {
    double all_ms = 0;
    const RealStep step = watched(*rc::gen::inRange(1, 30), [&](std::int64_t number) {
      const double ms = *rc::gen::inRange(0, 100);
      all_ms += ms;
      const auto activity =
          *rc::gen::element(Activity::kEvaluate, Activity::kSave, Activity::kLoad, Activity::kGc);
      return logged(number, ms, {{activity, *rc::gen::inRange(0, 150)}});
    });
    for (const JobPart& part : step.job) {
      RC_ASSERT(part.time_ns >= 0);
      all_ms -= part.time_ns / 1e6;
    }
    RC_ASSERT(std::abs(all_ms) < 1e-6);
  }));
}

}  // namespace
}  // namespace fusescope
