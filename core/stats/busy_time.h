#pragma once

#include <cstdint>
#include <map>

namespace fusescope {

// The length of a union of intervals, which may come in any order.
class BusyTime {
 public:
  void add(std::int64_t start, std::int64_t end);
  [[nodiscard]] std::int64_t total() const { return total_; }

 private:
  std::map<std::int64_t, std::int64_t> end_by_start_;  // Disjoint
  std::int64_t total_ = 0;
};

}  // namespace fusescope
