#pragma once

#include "core/tune/search.h"
#include "core/tune/switches.h"

namespace fusescope {

// Starts the script within the budget, and remembers what each combination of switches gave.
class TrialLog {
 public:
  TrialLog(const TrialResult& first, const TrialRunner& run, const SearchOptions& options);

  TrialResult start(TrialRequest request);
  // Starts it only if it has not been timed.
  const TrialResult& timed(const Uses& uses);
  // Adds the steps of one more start.
  void time_again(const Uses& uses);

  [[nodiscard]] bool has_timed(const Uses& uses) const { return timed_.contains(uses); }
  [[nodiscard]] bool was_stopped() const { return was_stopped_; }
  [[nodiscard]] double expected_s(SwitchCost cost) const;
  [[nodiscard]] bool has_time_for(double seconds) const;
  // With the roles that they have once `kept` is known.
  [[nodiscard]] std::vector<ScriptTrial> records(const Uses& kept) const;

 private:
  [[nodiscard]] double budget_s() const;

  const TrialRunner& run_;
  const SearchOptions& options_;
  std::map<Uses, TrialResult> timed_;
  std::vector<ScriptTrial> records_;
  double spent_s_;
  double start_s_;    // Of the quickest trial, without its compiling
  double compile_s_;  // Of the first that compiled the model
  double first_s_;    // The whole of that trial, or of the first
  bool was_stopped_ = false;
};

}  // namespace fusescope
