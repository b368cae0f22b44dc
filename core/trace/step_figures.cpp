#include "core/trace/step_figures.h"

#include <algorithm>

#include "core/ops/kernel_label.h"
#include "core/stats/quantile.h"

namespace fusescope {

double StepFigures::kind_us(WorkKind kind) const {
  const auto found = std::ranges::find(kinds, kind, &KindFigures::kind);
  return found == kinds.end() ? 0 : found->device_us;
}

std::vector<StepFigures> step_figures(const Run& run) {
  std::vector<StepFigures> steps;
  for (const KernelProfile& profile : run.kernel_profiles) {
    if (profile.context == Context::kCaptured) continue;
    const bool is_step = profile.context == Context::kStep;
    StepFigures& step = steps.emplace_back(
        StepFigures{&profile, is_step ? profile.provider.value_or(profile.name) : profile.name});
    if (!profile.status.ok()) continue;
    for (const WorkKind kind : all_values<WorkKind>()) step.kinds.push_back({kind});
    for (const KernelTotal& total : profile.kernels) {
      KindFigures& kind = *std::ranges::find(step.kinds, work_kind(total), &KindFigures::kind);
      kind.device_us += total.total_ns.value_or(0) / 1000;
      kind.launches += total.count;
    }
    step.kinds.back().device_us = profile.idle_ns.value_or(0) / 1000;
    std::erase_if(step.kinds, [&](const KindFigures& kind) {
      return kind.kind == WorkKind::kIdle ? !profile.idle_ns : kind.launches == 0;
    });
    for (const KindFigures& kind : step.kinds) step.sum_us += kind.device_us;
    if (const auto step_ns = median(profile.steps_ns)) step.step_us = *step_ns / 1000;
    step.whole_us = is_step ? step.step_us : step.sum_us;
  }
  return steps;
}

}  // namespace fusescope
