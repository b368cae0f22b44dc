#include "core/stats/busy_time.h"

#include <algorithm>

namespace fusescope {

void BusyTime::add(std::int64_t start, std::int64_t end) {
  if (end <= start) return;
  auto next = end_by_start_.upper_bound(start);
  if (next != end_by_start_.begin() && std::prev(next)->second >= start) --next;
  while (next != end_by_start_.end() && next->first <= end) {
    start = std::min(start, next->first);
    end = std::max(end, next->second);
    total_ -= next->second - next->first;
    next = end_by_start_.erase(next);
  }
  end_by_start_.emplace_hint(next, start, end);
  total_ += end - start;
}

}  // namespace fusescope
