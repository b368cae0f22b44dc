#pragma once

#include <functional>
#include <map>

#include "core/launch/options.h"
#include "core/tune/agreement.h"
#include "core/tune/plan.h"

// One start of the script.
namespace fusescope {

// CUDA graphs warm up in the first step, and are recorded in the second. Two replays follow.
inline constexpr int kCheckedSteps = 4;

using Uses = std::map<Switch, std::string>;

struct TrialRequest {
  Uses uses;
  bool is_first = false;  // It is traced, and its output is shown.
  bool values_only = false;
  bool without_chance = false;  // Dropout is off, and all else draws alike under any switch.
  bool eager = false;
  double nudge = 0;                  // A share by which each weight is changed first
  std::vector<std::string> seeds;    // Those of the first trial
  std::optional<double> limit_s;     // For the whole trial
  std::optional<double> patience_s;  // For a silence in which nothing compiles
};

enum class TrialEnd : std::uint8_t { kDone, kFailed, kHung, kOutOfTime, kStopped };

struct TrialResult {
  TrialEnd end = TrialEnd::kDone;
  ScriptTrial record;  // Where steps take turns at being slow, its times are the means of such rounds.
  bool lives_on_prefetch = false;
  bool shared_gpu = false;
  Sketches values;
  bool model_draws = false;  // Random numbers
  bool loader_draws = false;
  std::vector<std::string> seeds;
  std::map<Switch, std::string> code;       // Of each switch that has changed something
  std::map<Switch, std::string> asides;     // Why those that have stepped aside did so
  std::map<Switch, std::string> obstacles;  // Of the first trial
  Run traced;                               // Likewise

  [[nodiscard]] bool ok() const { return end == TrialEnd::kDone; }
};

using TrialRunner = std::function<TrialResult(const TrialRequest&)>;

// "fused optimizer", or "loader workers: 8".
[[nodiscard]] std::string use_text(Switch which, const std::string& use);

[[nodiscard]] Plan plan_with(const Uses& uses, const Plan& choices);

// No process of the script is left when it returns.
[[nodiscard]] TrialResult run_trial(const TrialRequest& request, const Plan& plan,
                                    const ScriptOptions& options, const RecordObserver& observer);

}  // namespace fusescope
