#pragma once

#include <string>
#include <vector>

#include "core/model/run.h"

namespace fusescope {

// Throws InputError for an unknown or repeated name.
void check_provider_names(const std::vector<std::string>& names);

// Those that gave the region times.
[[nodiscard]] std::vector<std::string> working_providers(const Run& run, const Region& region);

// Those of `requested` that can run the region. An empty request means the three usual ones.
[[nodiscard]] std::vector<std::string> providers_for(const Region& region,
                                                     const std::vector<std::string>& requested);

}  // namespace fusescope
