#include <algorithm>
#include <cmath>

#include "core/diff/diff_rows.h"
#include "core/job/job_figures.h"
#include "core/regions/compare/comparison.h"
#include "core/trace/step_figures.h"

namespace fusescope {
namespace {

constexpr double kWorkFloorUs = 1;

// A step that fusescope timed as a whole.
struct WholeStep {
  Status status;
  std::vector<double> steps_ns;
  bool is_quiet = true;                    // Whether no other program took the cores or the GPU
  const KernelProfile* profile = nullptr;  // Its kernels, if they are known
  const RealStep* real = nullptr;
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
  steps[std::string(kRealStepProvider)] = {
      {}, real->steps_ns, is_quiet, profile == run.kernel_profiles.end() ? nullptr : &*profile, &*real};
  return steps;
}

WorkTimes work_times(const Run& run, const WholeStep& step) {
  WorkTimes times_us;
  for (const StepFigures& figures : step_figures(run)) {
    if (figures.profile != step.profile) continue;
    for (const KindFigures& kind : figures.kinds) times_us[std::string(name_of(kind.kind))] = kind.device_us;
  }
  return times_us;
}

// The mean step by activity, and the typical one by phase, module and op.
WorkTimes parts_of_step(const RealStep& step, const JobFigures* job) {
  WorkTimes times_us;
  for (const Activity activity : all_values<Activity>()) {
    if (const double ns = job != nullptr ? job->cost_of(activity).ns : 0; ns > 0)
      times_us["activity " + std::string(name_of(activity))] = ns / 1000;
  }
  for (const PhaseTotal& phase : step.phases)
    times_us["phase " + std::string(name_of(phase.phase))] = phase.time_ns / 1000;
  for (const OpTotal& op : step.ops) {
    if (op.module) times_us["module " + *op.module] += op.device_ns / 1000;
    if (op.op) times_us["op " + *op.op] += op.device_ns / 1000;
  }
  return times_us;
}

// Only those that explain a tenth of the change, since a model has thousands.
void add_part_rows(const WorkTimes& base, const WorkTimes& next, const DiffRow& whole,
                   std::vector<DiffRow>& rows) {
  constexpr double kLeastShare = 0.1;
  std::vector<DiffRow> parts;
  add_work_rows(base, next, whole.provider, parts);
  std::ranges::copy_if(parts, std::back_inserter(rows), [&](const DiffRow& part) {
    return std::abs(part.change_us().value_or(0)) >= kLeastShare * std::abs(*whole.change_us());
  });
}

std::optional<JobFigures> job_of(const WholeStep& step) {
  if (step.real == nullptr) return std::nullopt;
  return job_figures(*step.real);
}

// By their mean steps, if both runs have watched a job.
void judge_steps(DiffRow& row, const WholeStep& before, const WholeStep& after, std::vector<DiffRow>& rows) {
  std::optional<Interval> range = ratio_range(before.steps_ns, after.steps_ns);
  const std::optional<JobFigures> base_job = job_of(before);
  const std::optional<JobFigures> new_job = job_of(after);
  const bool have_jobs = base_job && new_job;
  if (have_jobs) {
    row.item = "mean step";
    row.base_us = base_job->mean_step_ns / 1000;
    row.new_us = new_job->mean_step_ns / 1000;
    const auto& [base_ns, new_ns] = std::pair(base_job->mean_range_ns, new_job->mean_range_ns);
    range = base_ns && new_ns
                ? std::optional(Interval{new_ns->low / base_ns->high, new_ns->high / base_ns->low})
                : std::nullopt;
  }
  judge_row(row, row.doubt == DiffDoubt::kNone ? range : std::nullopt, 0);
  if (before.real != nullptr && is_firm_gap(row.verdict))
    add_part_rows(parts_of_step(*before.real, have_jobs ? &*base_job : nullptr),
                  parts_of_step(*after.real, have_jobs ? &*new_job : nullptr), row, rows);
}

std::optional<double> whole_step_us(const WholeStep* step) {
  return step == nullptr || !step->status.ok() ? std::nullopt : to_us(median(step->steps_ns));
}

}  // namespace

void add_work_rows(const WorkTimes& base, const WorkTimes& next, const std::optional<std::string>& provider,
                   std::vector<DiffRow>& rows) {
  if (base.empty() || next.empty()) return;
  for_each_pair(base, next, [&](const std::string& kind, const double* before_us, const double* after_us) {
    DiffRow& row = rows.emplace_back(DiffRow{DiffKind::kWork, kind, provider});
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
          if (!are_steps_alike && provider != kRealStepProvider) row.doubt = DiffDoubt::kPartialStep;
          judge_steps(row, *before, *after, rows);
          // The kinds have no samples of their own, so they are shown only to explain a firm change.
          if (is_firm_gap(row.verdict))
            add_work_rows(work_times(base, *before), work_times(next, *after), row.provider, rows);
        }
        rows.push_back(std::move(row));
      });
}

}  // namespace fusescope
