#pragma once

#include "core/tune/candidates.h"

namespace fusescope {

// The default budget is so many cold starts of the script, within the two bounds unless it starts very
// slowly.
inline constexpr double kDefaultBudgetStarts = 7;
inline constexpr double kFewestBudgetStarts = 4;
inline constexpr double kLeastDefaultBudgetS = 150;
inline constexpr double kMostDefaultBudgetS = 280;

inline constexpr int kMostSideBySide = 8;

struct SearchOptions {
  std::optional<double> budget_s;
  std::optional<std::int64_t> job_steps;  // If the user has said how long the real job is
  std::function<void(const std::string&)> on_notice = [](const std::string&) {};
  std::int64_t earlier_starts = 0;  // These two went into making the script fit.
  double earlier_s = 0;
};

struct Tuning {
  Uses kept;
  std::vector<ScriptTrial> trials;
  std::vector<SwitchOutcome> outcomes;
  std::string values;           // What was checked of the kept switches
  std::string confirmed_steps;  // "6 to 500"
  std::optional<std::string> wander;
};

// Adds switches to the best combination so far, tries that without each of them, and confirms what is left
// against the plain script.
[[nodiscard]] Tuning search_switches(const TrialResult& first, const std::vector<SwitchCandidate>& candidates,
                                     const TrialsRunner& run, const SearchOptions& options);

}  // namespace fusescope
