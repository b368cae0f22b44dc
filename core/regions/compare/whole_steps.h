#pragma once

#include <map>

#include "core/model/run.h"

namespace fusescope {

// A step that fusescope timed as a whole.
struct WholeStep {
  Status status;
  std::vector<double> steps_ns;
  bool is_quiet = true;                    // Whether no other program took the cores or the GPU
  const KernelProfile* profile = nullptr;  // Its kernels, if they are known
};

// The steps that `diff` leads with, and that its gate goes by. The key is the provider, or empty for a step
// that stands for all of them.
[[nodiscard]] std::map<std::string, WholeStep> whole_steps(const Run& run);

}  // namespace fusescope
