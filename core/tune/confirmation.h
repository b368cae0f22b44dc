#pragma once

#include "core/tune/trial_log.h"
#include "core/views/tuning_summary.h"

namespace fusescope {

// Fresh and longer runs with and without a plan, taken in turn.
struct Confirmation {
  std::vector<ScriptTrial> trials;  // Those that count, as kPlain and kPlanned
  std::optional<ConfirmedGain> gain;
  std::optional<std::string> failure;  // Of a run under the plan
  // A switch whose gain does not last, and why it has stepped aside
  std::optional<std::pair<Switch, std::string>> aside;
  std::optional<std::int64_t> job_steps;
  std::string steps;  // That were compared
  std::optional<std::string> wander;
};

[[nodiscard]] Confirmation confirm_plan(const Uses& uses, TrialLog& log);

}  // namespace fusescope
