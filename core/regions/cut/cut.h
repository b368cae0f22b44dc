#pragma once

#include <string>
#include <vector>

namespace fusescope {

struct GraphNode {
  std::string target;               // Empty for what can never be in a region
  std::vector<std::size_t> inputs;  // Earlier nodes
};

// The regions of a graph, each as its nodes in order. A node's level is the most boundaries on any path to
// it, and a region is a connected set of one level, so no region can depend on itself through a boundary.
[[nodiscard]] std::vector<std::vector<std::size_t>> cut_graph(const std::vector<GraphNode>& nodes);

}  // namespace fusescope
