#pragma once

#include "core/model/run.h"
#include "core/record/options.h"

// `options.plan` is the plan's file, which read_plan() has accepted.
namespace fusescope {

// Replaces this process by the command, so its signals and its exit status are its own.
[[noreturn]] void apply_plan(const RecordOptions& options);

// Stops the command after its first steps, then checks and times the last one. The result has the step under
// each provider and under "plan", and any wrong values among its problems.
[[nodiscard]] Run verify_plan(const RecordOptions& options, const RecordObserver& observer);

}  // namespace fusescope
