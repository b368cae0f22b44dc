#pragma once

#include <string>

#include "core/regions/cut/definition.h"

namespace fusescope {

[[nodiscard]] std::string hash_of(const Json& structure);

// Both take a canonical definition. Names, source lines and the values in tensors have no part in them.
[[nodiscard]] std::string region_id(const RegionDefinition& definition);
[[nodiscard]] std::string region_family(const RegionDefinition& definition);

}  // namespace fusescope
