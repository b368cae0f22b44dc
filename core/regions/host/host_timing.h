#pragma once

#include "core/regions/record/options.h"

namespace fusescope {

struct HostOptions : WorkerOptions {
  std::filesystem::path run;
  std::string region;                  // Empty for all
  std::vector<std::string> providers;  // Empty for the compilers that worked
  std::optional<std::int64_t> dimension;
  std::string sizes;  // For the dynamic mode. Empty for half the recorded length.
  int repeats = 1;    // Of the compile mode
};

// Measures the compilers' host time, and adds it to the run. Executes the source that the regions hold.
// Throws InputError for bad options, and MeasureError if nothing could be measured.
void time_host(const HostOptions& options, const RecordObserver& observer);

}  // namespace fusescope
