#pragma once

#include "core/tune/trial_log.h"

namespace fusescope {

struct Entry {
  SwitchCandidate candidate;
  SwitchOutcome outcome;
  std::optional<double> tried_at_ns;  // The best step when it was last tried
  bool is_final = false;
  bool has_won = false;  // On top of another combination than the best

  [[nodiscard]] bool is_kept() const { return outcome.outcome == Outcome::kKept; }
  [[nodiscard]] bool stacks() const { return has_won || (candidate.traits().seldom_loses && !tried_at_ns); }
  // In a stack, from its bottom. Padded sizes spare `compile` its slow second try, for changing sizes.
  [[nodiscard]] int level() const {
    if (!stacks()) return 4;
    if (has_won) return 0;
    return candidate.which == Switch::kPaddedSizes ? 1 : candidate.which == Switch::kCompile ? 2 : 3;
  }
  [[nodiscard]] double promise() const;
  // It has won so much on top of other switches, and is to be tried on the best combination.
  void note_win(double gain_ns);
};

struct Attempt {
  Entry* entry = nullptr;
  Uses base;
  Uses uses;
};

// Chooses which switches are tried next, and on top of which.
class Rounds {
 public:
  Rounds(std::vector<Entry>& entries, const Uses& kept, TrialLog& log, bool was_compiled)
      : entries_(entries), kept_(kept), log_(log), was_compiled_(was_compiled) {}

  // Empty once nothing is left, or no time.
  std::vector<Attempt> next_attempts();

  // Of the switches that compile quickly and have won, if any.
  Entry* best_quick_winner();
  // With the entry's switch, and those that it brings.
  [[nodiscard]] Uses with(Uses uses, const Entry& entry) const;
  [[nodiscard]] bool is_superseded(const Entry& entry) const;
  bool lacks_compiler(const Entry& entry);

 private:
  Entry* entry_of(Switch which);
  [[nodiscard]] bool has_compiler() const;
  double best_ns();
  bool is_open(const Entry& entry);
  std::vector<Entry*> next_entries();

  std::vector<Entry>& entries_;
  const Uses& kept_;
  TrialLog& log_;
  bool was_compiled_;
  bool is_first_round_ = true;
};

}  // namespace fusescope
