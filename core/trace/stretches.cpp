#include "core/trace/stretches.h"

#include <algorithm>
#include <queue>

namespace fusescope {

std::vector<Stretch> topmost(std::vector<Stretch> stretches, std::int64_t from_ns, std::int64_t to_ns) {
  std::ranges::stable_sort(stretches, {}, &Stretch::from_ns);
  std::priority_queue<std::pair<int, std::size_t>> begun;
  std::vector<Stretch> seen;
  std::size_t next = 0;
  for (std::int64_t now_ns = from_ns; now_ns < to_ns;) {
    for (; next < stretches.size() && stretches[next].from_ns <= now_ns; ++next)
      begun.emplace(stretches[next].layer, next);
    while (!begun.empty() && stretches[begun.top().second].to_ns <= now_ns) begun.pop();
    Stretch top = begun.empty() ? Stretch{.to_ns = to_ns} : stretches[begun.top().second];
    top.from_ns = now_ns;
    now_ns = top.to_ns =
        std::min({top.to_ns, to_ns, next < stretches.size() ? stretches[next].from_ns : to_ns});
    if (!seen.empty() && seen.back().layer == top.layer && seen.back().scope == top.scope) {
      seen.back().to_ns = now_ns;
    } else {
      seen.push_back(top);
    }
  }
  return seen;
}

}  // namespace fusescope
