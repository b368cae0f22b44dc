#pragma once

#include <set>

#include "core/regions/cut/definition.h"
#include "core/regions/segments/nvfuser_dump.h"

namespace fusescope {

// The ATen ops that each segment computes, as positions in the program, in the order of the segments.
// nvFuser rewrites a fusion and keeps no link to its origin, so ops are paired by their kind, the inputs that
// they depend on, and their depth. A cast or view goes with the op that uses it.
[[nodiscard]] std::vector<std::set<std::size_t>> match_ops(const NvfuserDump& dump,
                                                           const RegionDefinition& definition);

}  // namespace fusescope
