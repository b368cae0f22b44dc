#include "core/analysis/whole_steps.h"

namespace fusescope {

std::map<std::string, WholeStep> whole_steps(const Run& run) {
  std::map<std::string, WholeStep> steps;
  for (const KernelProfile& profile : run.kernel_profiles) {
    if (profile.context == kStepContext)
      steps[profile.provider.value_or("")] = {profile.status, profile.steps_ns, !profile.taken_by_others(),
                                              &profile};
  }
  return steps;
}

}  // namespace fusescope
