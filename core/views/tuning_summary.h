#pragma once

#include "core/views/real_step_summary.h"

namespace fusescope {

// Null unless that start of the script has a time.
[[nodiscard]] const ScriptTrial* trial_in_role(const Run& run, TrialRole role);

// Before and after, and what was checked. Empty unless the run is from `tune`.
[[nodiscard]] SummaryLines tuning_summary(const Run& run);
// Why the trials' times cannot be trusted, if so.
[[nodiscard]] std::optional<std::string> tuning_doubt(const Run& run);

// The lines of Python that do what the kept switches do.
[[nodiscard]] std::string tuned_code(const Run& run);

}  // namespace fusescope
