#pragma once

#include <tuple>

#include "core/tune/search.h"
#include "core/tune/switches.h"

namespace fusescope {

// Starts the script within the budget, and remembers what each combination of switches gave.
class TrialLog {
 public:
  TrialLog(const TrialResult& first, const TrialsRunner& run, const SearchOptions& options);

  // As many side by side as there is room for.
  std::vector<TrialResult> start(const std::vector<TrialRequest>& requests);
  // Starts those that have not been timed, and with them the checks of values that are likely to be asked
  // for. Checks that find no room wait for the first that is asked for.
  void time(const std::vector<Uses>& combinations, const std::vector<TrialRequest>& checks = {});
  void expect_checks(std::vector<TrialRequest> checks) { likely_checks_ = std::move(checks); }
  const TrialResult& timed(const Uses& uses);
  const TrialResult& checked(const TrialRequest& request);
  // Without the switches that changed nothing in its trial, which then stands for the rest too.
  Uses effective(const Uses& uses);
  // Adds the steps of one more start of each.
  void time_again(const std::vector<Uses>& combinations);
  // The first start has filled caches for the later ones, so the script's own times are taken anew.
  void forget_first_times() { is_first_stale_ = true; }

  // What is left has to be done, whatever it takes.
  void end_search() { is_searching_ = false; }

  [[nodiscard]] std::size_t room() const { return room_; }
  // For the candidates of the next round
  [[nodiscard]] std::size_t free_room() const { return room_ - (is_first_stale_ && room_ > 1 ? 1 : 0); }
  [[nodiscard]] bool has_timed(const Uses& uses) const { return timed_.contains(uses); }
  [[nodiscard]] bool was_stopped() const { return was_stopped_; }
  [[nodiscard]] double expected_s(SwitchCost cost) const;
  [[nodiscard]] bool has_time_for(double seconds) const;
  [[nodiscard]] bool has_time_to_confirm(double seconds) const;
  // With the roles that they have once `kept` is known.
  [[nodiscard]] std::vector<ScriptTrial> records(const Uses& kept) const;

 private:
  [[nodiscard]] double search_budget_s() const;
  [[nodiscard]] double whole_budget_s() const;
  std::vector<TrialResult> start_together(std::vector<TrialRequest> requests);
  void note(const TrialRequest& request, TrialResult& result);
  void note_checked(TrialRequest request, const TrialResult& result);
  void fill_with_checks(std::vector<TrialRequest>& requests) const;

  const TrialsRunner& run_;
  const SearchOptions& options_;
  std::map<Uses, TrialResult> timed_;
  std::map<std::tuple<Uses, bool, double>, TrialResult> checked_;
  std::vector<TrialRequest> likely_checks_;
  std::vector<ScriptTrial> records_;
  std::size_t room_;
  double spent_s_;
  double start_s_;    // In the last round, without compiling and waiting
  double compile_s_;  // Of the first that compiled the model
  double first_s_;    // The whole of that trial, or of the first
  bool is_first_stale_ = false;
  bool is_searching_ = true;
  bool was_stopped_ = false;
};

}  // namespace fusescope
