#pragma once

#include "core/ops/traffic.h"
#include "core/regions/cut/definition.h"

namespace fusescope {

// What every provider must touch: the inputs that the ops read or update, and the outputs.
[[nodiscard]] std::vector<Access> accesses_of(const RegionDefinition& definition);

}  // namespace fusescope
