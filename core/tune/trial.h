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
  double watch_s = 0;                // If given, it runs for so long, and its values are not read.
  std::optional<int> last_step;
  std::optional<int> steps_per_turn;        // If given, it lets the other trials go on after so many.
  std::optional<int> epoch_steps;           // If given, whole epochs after the first are timed.
  bool is_judged_alone = false;             // No confirmation follows, so a busy machine matters now.
  bool is_traced = false;                   // Like the first, but unseen
  int batch_divisor = 1;                    // Above 1, only that part of each batch is kept.
  std::optional<std::int64_t> limit_bytes;  // For a GPU's allocator
};

enum class TrialEnd : std::uint8_t { kDone, kFailed, kHung, kOutOfTime, kStopped };

struct TrialStep {
  double ns = 0;
  double compile_ns = 0;
  bool is_disturbed = false;  // By a probe or a profiler
  bool has_event = false;     // It evaluates, saves, starts workers or reads a prompt.

  [[nodiscard]] bool is_undisturbed() const { return compile_ns == 0 && !is_disturbed && ns > 0; }
};

struct TrialResult {
  TrialEnd end = TrialEnd::kDone;
  ScriptTrial record;   // Where steps take turns at being slow, its times are the means of such rounds.
  double waited_s = 0;  // For its turn, of its wall time
  bool is_timed_by_epochs = false;
  bool waits_for_workers = false;
  bool lives_on_prefetch = false;
  bool shared_gpu = false;
  bool shared_cores = false;
  std::vector<TrialStep> steps;           // All of them
  std::optional<std::int64_t> job_steps;  // If the script has ended, or its framework says so
  std::optional<int> epoch_batches;       // Of the loader that it trains on
  int threads = 0;                        // That torch uses
  int room_for_starts = 1;                // Of the first trial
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
using TrialsRunner = std::function<std::vector<TrialResult>(const std::vector<TrialRequest>&)>;

// "fused optimizer", or "loader workers: 8".
[[nodiscard]] std::string use_text(Switch which, const std::string& use);

[[nodiscard]] Plan plan_with(const Uses& uses, const Plan& choices);

// They load and compile side by side, and are then timed one by one, in order. No process of the script is
// left when it returns.
[[nodiscard]] std::vector<TrialResult> run_trials(const std::vector<TrialRequest>& requests,
                                                  const Plan& choices, const ScriptOptions& options,
                                                  const RecordObserver& observer);

}  // namespace fusescope
