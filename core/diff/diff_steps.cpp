#include "core/diff/diff_rows.h"
#include "core/regions/compare/comparison.h"
#include "core/trace/step_figures.h"

namespace fusescope {
namespace {

constexpr double kWorkFloorUs = 1;
constexpr const char* kRealStep = "real step";

// A step that fusescope timed as a whole.
struct WholeStep {
  Status status;
  std::vector<double> steps_ns;
  bool is_quiet = true;                    // Whether no other program took the cores or the GPU
  const KernelProfile* profile = nullptr;  // Its kernels, if they are known
};

// By provider.
std::map<std::string, WholeStep> whole_steps(const Run& run) {
  std::map<std::string, WholeStep> steps;
  for (const KernelProfile& profile : run.kernel_profiles) {
    if (profile.context == Context::kStep)
      steps[profile.provider.value_or("")] = {profile.status, profile.steps_ns, !profile.taken_by_others(),
                                              &profile};
  }
  const bool is_quiet = !run.has_problem(kUnsteadyStepProblem) && !run.has_problem(kBusyMachineProblem) &&
                        !run.has_problem(kSharedGpuProblem);
  // The ranks of a job take one time, so the first stands for all.
  const auto real = std::ranges::find(run.real_steps, StepOrigin::kLive, &RealStep::origin);
  if (real == run.real_steps.end()) return steps;
  const auto profile = std::ranges::find(run.kernel_profiles, Context::kTraced, &KernelProfile::context);
  steps[kRealStep] = {
      {}, real->steps_ns, is_quiet, profile == run.kernel_profiles.end() ? nullptr : &*profile};
  return steps;
}

WorkTimes work_times(const Run& run, const WholeStep& step) {
  WorkTimes times_us;
  for (const StepFigures& figures : step_figures(run)) {
    if (figures.profile != step.profile) continue;
    for (const KindFigures& kind : figures.kinds) times_us[name_of(kind.kind)] = kind.device_us;
  }
  return times_us;
}

std::optional<double> whole_step_us(const WholeStep* step) {
  return step == nullptr || !step->status.ok() ? std::nullopt : to_us(median(step->steps_ns));
}

}  // namespace

void add_work_rows(const WorkTimes& base, const WorkTimes& next, const std::optional<std::string>& provider,
                   std::vector<DiffRow>& rows) {
  if (base.empty() || next.empty()) return;
  for_each_pair(base, next, [&](std::string_view kind, const double* before_us, const double* after_us) {
    DiffRow& row = rows.emplace_back(DiffRow{DiffKind::kWork, std::string(kind), provider});
    if (before_us != nullptr) row.base_us = *before_us;
    if (after_us != nullptr) row.new_us = *after_us;
    if (before_us == nullptr || after_us == nullptr) return mark_unmatched(row, after_us != nullptr);
    judge_sum(row, kWorkFloorUs);
  });
}

void add_step_rows(const Run& base, const Run& next, std::vector<DiffRow>& rows) {
  const bool are_steps_alike = base.fact("run", kPartialStepsFact) == next.fact("run", kPartialStepsFact);
  for_each_pair(
      whole_steps(base), whole_steps(next),
      [&](const std::string& provider, const WholeStep* before, const WholeStep* after) {
        DiffRow row{.item = "whole step", .base_us = whole_step_us(before), .new_us = whole_step_us(after)};
        if (!row.base_us && !row.new_us) return;
        if (!provider.empty()) row.provider = provider;
        if (before == nullptr) {
          row.verdict = Ruling::kAdded;
        } else if (!judge_statuses(row, before->status, after == nullptr ? nullptr : &after->status)) {
          if (!before->is_quiet || !after->is_quiet) row.doubt = DiffDoubt::kBusyMachine;
          if (!are_steps_alike && provider != kRealStep) row.doubt = DiffDoubt::kPartialStep;
          judge_row(
              row,
              row.doubt == DiffDoubt::kNone ? ratio_range(before->steps_ns, after->steps_ns) : std::nullopt,
              0);
          // The kinds have no samples of their own, so they are shown only to explain a firm change.
          if (is_firm_gap(row.verdict))
            add_work_rows(work_times(base, *before), work_times(next, *after), row.provider, rows);
        }
        rows.push_back(std::move(row));
      });
}

}  // namespace fusescope
