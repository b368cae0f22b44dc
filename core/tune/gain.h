#pragma once

#include "core/tune/trial.h"

namespace fusescope {

inline constexpr double kLeastGain = 0.02;

// Between the steps of two starts of a script.
struct Gain {
  double ns = 0;  // Per step, between the medians, or the means if steps differ much
  bool is_firm = false;
  bool is_firm_loss = false;
  bool needs_repeat = false;  // Two starts of one script can differ by that much.
  std::string text;           // "13.5 ms against 18.4 ms"
};

[[nodiscard]] Gain gain_of(const TrialResult& trial, const TrialResult& earlier);

// Whether its median says little about its mean, as when shapes change.
[[nodiscard]] bool has_uneven_steps(const TrialResult& trial);

// A sentence on how much the same steps differ between the search's start of the plain script and a later
// one. Runs that take turns share the machine's speed, so their interval cannot show that it changes.
[[nodiscard]] std::optional<std::string> wander_between(const TrialResult& earlier, const TrialResult& later);

// A line on why a plan with this gain is not known to help. Empty if it is.
[[nodiscard]] std::string doubt_about(const Gain& gain, bool shared_gpu, bool shared_cores = false);

}  // namespace fusescope
