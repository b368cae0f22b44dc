#pragma once

#include "core/pages/drawing.h"

namespace fusescope {

// A file of its own, and also an element for a page.
[[nodiscard]] std::string drawing_svg(const Drawing& drawing);

}  // namespace fusescope
