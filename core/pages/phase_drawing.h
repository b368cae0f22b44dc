#pragma once

#include "core/model/real_step.h"
#include "core/pages/drawing.h"

namespace fusescope {

// The step as one bar of its phases, each with a strip for its idle share. A box's key is its phase.
[[nodiscard]] Drawing phases_drawing(const RealStep& step, double width);

}  // namespace fusescope
