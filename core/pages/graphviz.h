#pragma once

#include "core/pages/drawing.h"

// Graphviz is told sizes and positions only, so no text of a run ever reaches it.
namespace fusescope {

// Between two boxes of a drawing.
struct Arrow {
  std::size_t from = 0;
  std::size_t to = 0;
  std::vector<std::string> label;
};

// Fits each box to its lines, places it, and draws the arrows. Throws Error, with the remedy, if `dot` is
// missing or fails.
void lay_out(Drawing& graph, const std::vector<Arrow>& arrows);

}  // namespace fusescope
