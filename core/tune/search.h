#pragma once

#include "core/tune/candidates.h"

namespace fusescope {

struct SearchOptions {
  std::optional<double> budget_s;  // Its default is in TrialLog::budget_s.
  std::function<void(const std::string&)> on_notice = [](const std::string&) {};
};

struct Tuning {
  Uses kept;
  std::vector<ScriptTrial> trials;
  std::vector<SwitchOutcome> outcomes;
  std::string values;  // What was checked of the kept switches
};

// Adds one switch at a time to the best combination so far, and then tries that without each of them.
[[nodiscard]] Tuning search_switches(const TrialResult& first, const std::vector<SwitchCandidate>& candidates,
                                     const TrialRunner& run, const SearchOptions& options);

}  // namespace fusescope
