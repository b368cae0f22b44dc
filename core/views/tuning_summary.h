#pragma once

#include "core/views/real_step_summary.h"

namespace fusescope {

// Before and after, and what was checked. Empty unless the run is from `tune`.
[[nodiscard]] SummaryLines tuning_summary(const Run& run);

// The lines of Python that do what the kept switches do.
[[nodiscard]] std::string tuned_code(const Run& run);

}  // namespace fusescope
