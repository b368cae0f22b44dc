#pragma once

#include "core/regions/cut/definition.h"

namespace fusescope {

// Whether nvFuser will lay out the region's outputs as its ATen program does. Only compiling tells that in
// general, so this says yes only where all work is on row-major tensors and neither has a choice.
[[nodiscard]] bool has_eager_layouts(const RegionDefinition& definition);

}  // namespace fusescope
