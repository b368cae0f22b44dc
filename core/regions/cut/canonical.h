#pragma once

#include "core/regions/cut/definition.h"

namespace fusescope {

// Drops ops and inputs that no output needs. A region of our own cut also loses the outputs that cost
// nothing: views of its inputs, and uninitialised tensors.
void prune(RegionDefinition& definition);

// Numbers values and buffers by first use, so that equal regions have equal text.
void canonicalize(RegionDefinition& definition);

}  // namespace fusescope
