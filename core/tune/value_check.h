#pragma once

#include "core/tune/trial.h"

namespace fusescope {

struct CheckedValues {
  enum class Verdict : std::uint8_t { kRight, kWrong, kUnchecked };

  Verdict verdict = Verdict::kRight;
  std::string text;  // What was checked, or why the switches cannot be kept
};

// Whether the script computes in less than float32, or lets cuDNN do so.
[[nodiscard]] bool computes_narrowly(const Run& traced);

// Decides whether switches leave a script's data and results as they were. Where the first steps do not
// agree at once, it starts the script again to tell chance and rounding from a fault.
class ValueCheck {
 public:
  ValueCheck(const TrialResult& first, TrialRunner run);

  // The switches of the last call that gave kRight are taken as right from then on.
  [[nodiscard]] CheckedValues check(const Uses& uses, const TrialResult& result);
  // Whether it has a switch that changes kernels, and has not been checked.
  [[nodiscard]] bool may_differ(const Uses& uses) const;
  // The starts that such a check will probably need, which can compile beside the trial.
  [[nodiscard]] std::vector<TrialRequest> likely_requests(const Uses& uses) const;

 private:
  struct Accepted {
    Uses uses;
    Sketches values;
    std::string text;
  };

  [[nodiscard]] CheckedValues look_closer(const Uses& uses, const TrialResult& result, bool is_narrow);

  const TrialResult& first_;
  TrialRunner run_;
  Accepted accepted_;
};

}  // namespace fusescope
