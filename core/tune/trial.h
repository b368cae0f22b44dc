#pragma once

#include <functional>
#include <map>

#include "core/plan/plan.h"
#include "core/record/options.h"
#include "core/tune/agreement.h"

// One start of the script.
namespace fusescope {

// CUDA graphs warm up in the first step, and are recorded in the second. Two replays follow.
inline constexpr int kCheckedSteps = 4;
// Stands among switches for the graphs, attention calls and regions of a plan that was given.
inline constexpr std::string_view kChoicesSwitch = "recorded choices";

using Uses = std::map<std::string, std::string>;  // By the name of a switch

struct TrialRequest {
  Uses uses;
  bool is_first = false;  // It is traced, and its output is shown.
  bool values_only = false;
  bool without_dropout = false;
  bool eager = false;
  double nudge = 0;                  // A share by which each weight is changed first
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
  bool is_random = false;
  std::map<std::string, std::string> code;       // Of each switch that has changed something
  std::map<std::string, std::string> obstacles;  // Of the first trial
  Run traced;                                    // Likewise

  [[nodiscard]] bool ok() const { return end == TrialEnd::kDone; }
};

using TrialRunner = std::function<TrialResult(const TrialRequest&)>;

// "fused optimizer", or "loader workers: 8".
[[nodiscard]] std::string use_text(const std::string& name, const std::string& use);

[[nodiscard]] Plan plan_with(const Uses& uses, const Plan& choices);

// No process of the script is left when it returns.
[[nodiscard]] TrialResult run_trial(const TrialRequest& request, const Plan& plan, RecordOptions options,
                                    const RecordObserver& observer);

}  // namespace fusescope
