#pragma once

#include "core/regions/record/options.h"
#include "core/regions/record/own_providers.h"

// Each of these commits a point as soon as it is measured, and returns the name of its sweep. They throw
// InputError for bad options, and MeasureError if no point could be measured.
namespace fusescope {

struct SweepOptions : WorkerOptions {
  std::filesystem::path run;
  std::string sizes;  // As parse_sizes() takes them
  std::string cache = "cold";
  std::vector<std::string> providers;      // Empty for all
  std::vector<OwnProvider> own_providers;  // Of a region
};

struct CopySweepOptions : SweepOptions {
  std::string dtype = "float16";
  std::string device;  // Empty for the first GPU, or else the CPU
  bool replace = false;
  bool add = false;  // To an existing run
};

std::string sweep_copy(const CopySweepOptions& options, const RecordObserver& observer);

// Executes the source that the region holds.
std::string sweep_region(const SweepOptions& options, const std::string& region, std::int64_t dimension,
                         const RecordObserver& observer);

}  // namespace fusescope
