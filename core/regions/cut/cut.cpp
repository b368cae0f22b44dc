#include "core/regions/cut/cut.h"

#include <algorithm>
#include <boost/pending/disjoint_sets.hpp>
#include <map>

#include "core/ops/op_traits.h"

namespace fusescope {

std::vector<std::vector<std::size_t>> cut_graph(const std::vector<GraphNode>& nodes) {
  std::vector<bool> fusible(nodes.size());
  std::vector<int> levels(nodes.size());
  boost::disjoint_sets_with_storage<> connected(nodes.size());
  for (std::size_t node = 0; node < nodes.size(); ++node) {
    fusible[node] = !is_boundary(nodes[node].target);
    for (const std::size_t input : nodes[node].inputs) {
      levels[node] = std::max(levels[node], levels.at(input) + (fusible[input] ? 0 : 1));
    }
    for (const std::size_t input : nodes[node].inputs) {
      if (fusible[node] && fusible[input] && levels[input] == levels[node]) connected.union_set(input, node);
    }
  }

  std::vector<std::vector<std::size_t>> regions;
  std::map<std::size_t, std::size_t> region_of_root;
  for (std::size_t node = 0; node < nodes.size(); ++node) {
    if (!fusible[node]) continue;
    const auto [entry, is_new] = region_of_root.try_emplace(connected.find_set(node), regions.size());
    if (is_new) regions.emplace_back();
    regions[entry->second].push_back(node);
  }
  return regions;
}

}  // namespace fusescope
