#pragma once

#include <string>
#include <vector>

#include "core/model/run.h"
#include "core/regions/record/options.h"

namespace fusescope {

[[nodiscard]] std::vector<std::string> region_providers();

// Throws InputError for an unknown or repeated name.
void check_provider_names(const std::vector<std::string>& names);

// Those of ours that gave the region times.
[[nodiscard]] std::vector<std::string> working_providers(const Run& run, const Region& region);

// Those of `requested` that can run the region. An empty request means all that have no mode.
[[nodiscard]] std::vector<std::string> providers_for(const Region& region,
                                                     const std::vector<std::string>& requested);

// A warning for each option that these regions give no use to.
[[nodiscard]] std::vector<Problem> unmet_options(const RecordOptions& options,
                                                 const std::vector<Region>& regions);

}  // namespace fusescope
