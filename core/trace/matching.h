#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "core/model/measurement.h"

namespace fusescope {

// Joins two passes over the same work by order: the Nth of a key in one is the Nth of that key in the other.
// Gives each of `from` its position in `to`. Watching can change what is launched, so a key whose counts
// differ has no match.
[[nodiscard]] inline std::vector<std::optional<std::size_t>> match_by_order(
    const std::vector<std::string>& from, const std::vector<std::string>& to) {
  std::map<std::string_view, std::pair<std::vector<std::size_t>, std::vector<std::size_t>>> places;
  for (std::size_t place = 0; place < from.size(); ++place) places[from[place]].first.push_back(place);
  for (std::size_t place = 0; place < to.size(); ++place) places[to[place]].second.push_back(place);
  std::vector<std::optional<std::size_t>> matches(from.size());
  for (const auto& [key, sides] : places) {
    for (std::size_t nth = 0; sides.first.size() == sides.second.size() && nth < sides.first.size(); ++nth)
      matches[sides.first[nth]] = sides.second[nth];
  }
  return matches;
}

[[nodiscard]] inline std::string launch_key(const Kernel& kernel) {
  return kernel.name.str() + " " + kernel.grid.value_or("");
}

}  // namespace fusescope
