#pragma once

#include "core/job/job_figures.h"
#include "core/views/real_step_summary.h"

namespace fusescope {

// Where the mean step goes, how fast the job gets through its data, and what the window leaves unknown.
[[nodiscard]] SummaryLines job_summary(const Run& run, const JobFigures& job);

// As "save at train.py:12".
[[nodiscard]] std::string cause_text(const JobPart& part);

}  // namespace fusescope
