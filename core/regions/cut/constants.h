#pragma once

#include "core/regions/cut/definition.h"

namespace fusescope {

// nvFuser prints a float to six digits, which can change a result: T5 truncates a quotient of logarithms.
// Gives each such constant the exact value that it has in the ATen program.
void restore_exact_constants(RegionDefinition& definition);

}  // namespace fusescope
