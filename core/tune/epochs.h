#pragma once

#include "core/tune/trial.h"

// Where workers start anew for each short epoch, a few steps say little about the job: more workers make the
// usual step shorter, and the first of an epoch longer.
namespace fusescope {

inline constexpr int kFewestTimedEpochs = 3;
inline constexpr int kMostTimedEpochs = 10;

// Empty unless the script is of that kind.
[[nodiscard]] std::optional<int> short_epoch_steps(const TrialResult& first);

// With the first epoch and the checked steps, which are not timed.
[[nodiscard]] int steps_for_timed_epochs(int count, int epoch_steps);

// Its times become the mean steps of its epochs, if it has enough of them.
void time_by_epochs(int epoch_steps, TrialResult& result);

}  // namespace fusescope
