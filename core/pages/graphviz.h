#pragma once

#include <optional>

#include "core/pages/drawing.h"

// Graphviz is told sizes and positions only, so no text of a run ever reaches it.
namespace fusescope {

struct LayoutNode {
  DrawnPoint size;
  DrawnPoint centre;
};

struct LayoutEdge {
  std::size_t from = 0;
  std::size_t to = 0;
  DrawnPoint label_size;  // 0 for none
  DrawnPoint label_centre;
  std::vector<DrawnPoint> spline;
  std::optional<DrawnPoint> arrow_tip;
};

struct Layout {
  std::vector<LayoutNode> nodes;
  std::vector<LayoutEdge> edges;
  DrawnPoint size;
};

// Fills in the positions, with one run of `dot`. Throws Error, with the remedy, if that is missing or fails.
void lay_out(std::vector<Layout>& graphs);

}  // namespace fusescope
