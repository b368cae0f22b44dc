#pragma once

#include <vector>

#include "core/trace/scope_index.h"

namespace fusescope {

inline constexpr int kUncovered = -1;

struct Stretch {
  std::int64_t from_ns = 0;
  std::int64_t to_ns = 0;
  int layer = kUncovered;
  ScopeId scope = kNoScope;
};

// Cuts that time into what can be seen from above: the highest layer, and in it what began last.
[[nodiscard]] std::vector<Stretch> topmost(std::vector<Stretch> stretches, std::int64_t from_ns,
                                           std::int64_t to_ns);

}  // namespace fusescope
