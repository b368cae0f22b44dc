#pragma once

#include "core/pages/drawing.h"
#include "core/regions/compare/host_figures.h"

namespace fusescope {

// The scopes from the row `root` down, or all of them. Work on other threads stands apart, on a scale of its
// own. A box's row is its position in `rows`.
[[nodiscard]] Drawing flame_drawing(const std::vector<HostRow>& rows, double width,
                                    std::optional<std::size_t> root = std::nullopt);

}  // namespace fusescope
