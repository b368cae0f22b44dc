#pragma once

#include "core/stats/speed_up.h"
#include "core/views/real_step_summary.h"

namespace fusescope {

inline constexpr std::string_view kSharedCoresProblem = "shared cores";
// In the section "run", if `tune` has made the script fit. That form of it is then the one before tuning.
inline constexpr std::string_view kFitFact = "fit";
inline constexpr std::string_view kConfirmedStepsFact = "confirmed over steps";
// If the plain script's speed changed between the search and the confirming runs.
inline constexpr std::string_view kWanderFact = "wander";

// From the runs that confirm a plan.
struct ConfirmedGain {
  SpeedUp speed_up;
  double cost_s = 0;  // By how much longer the script takes to get going
  std::int64_t runs = 0;

  [[nodiscard]] bool is_firm() const;
  [[nodiscard]] std::int64_t steps_to_pay_off() const;
  // "1.76 times as fast (1.70 to 1.82)"
  [[nodiscard]] std::string ratio_text() const;
};

[[nodiscard]] std::optional<ConfirmedGain> confirmed_gain(const std::vector<ScriptTrial>& trials);

struct TunedSteps {
  const ScriptTrial* before = nullptr;
  const ScriptTrial* after = nullptr;  // Null for an empty plan
  double before_ns = 0;
  std::optional<double> after_ns;  // Unless other programs have disturbed it
  std::optional<ConfirmedGain> confirmed;
};

// Empty unless the run is from `tune`.
[[nodiscard]] std::optional<TunedSteps> tuned_steps(const Run& run);

// Before and after, and what was checked.
[[nodiscard]] SummaryLines tuning_summary(const Run& run);
// Why the trials' times cannot be trusted, if so.
[[nodiscard]] std::optional<std::string> tuning_doubt(const Run& run);

// What a person would write for the kept switches.
[[nodiscard]] std::string tuned_lines(const Run& run);
// Python that does what they do, guards and all.
[[nodiscard]] std::string tuned_code(const Run& run);

}  // namespace fusescope
