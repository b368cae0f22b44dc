#pragma once

#include "core/model/run.h"
#include "core/plan/plan.h"
#include "core/record/options.h"

namespace fusescope {

struct TuneOptions : RecordOptions {
  bool allows_precision = false;
  std::optional<double> budget_s;
  std::optional<Plan> choices;  // From `fusescope plan`, to be tried as one more switch
};

struct Tuned {
  Plan plan;
  Run run;  // The traced step, the trials and what came of each switch
};

// Starts the script once for each trial. Throws MeasureError if the script itself fails or cannot be timed.
[[nodiscard]] Tuned tune_script(const TuneOptions& options, const RecordObserver& observer);

struct VerifiedSwitches {
  std::string text;
  bool are_right = false;
  std::vector<WrittenPath> written;
};

// Starts the script without the plan and with it, and compares their steps and values.
[[nodiscard]] VerifiedSwitches verify_switches(const Plan& plan, const RecordOptions& options,
                                               const RecordObserver& observer);

}  // namespace fusescope
