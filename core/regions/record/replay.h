#pragma once

#include "core/regions/record/options.h"
#include "core/regions/record/own_providers.h"

namespace fusescope {

struct ReplayOptions : WorkerOptions {
  std::filesystem::path run;
  std::vector<std::string> regions;  // Ids or their starts, or families. Empty for all.
  std::filesystem::path output;
  bool replace = false;
  bool resume = false;
  std::vector<std::string> providers;  // Empty for those that each region had
  std::vector<OwnProvider> own_providers;
  std::string device;  // For the regions of any GPU. Empty for where they were.
  bool all_sizes = false;
  bool counters = false;
  bool configs = false;
};

// Measures a run's regions again, into a new run. This executes the source that they hold. Throws InputError
// for bad options, and MeasureError if nothing could be measured.
void replay(const ReplayOptions& options, const RecordObserver& observer);

}  // namespace fusescope
