#pragma once

#include "core/tune/candidates.h"

namespace fusescope {

// The default budget is so many cold starts of the script, and at least so long.
inline constexpr double kDefaultBudgetStarts = 4;
inline constexpr double kLeastDefaultBudgetS = 75;

struct SearchOptions {
  std::optional<double> budget_s;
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
