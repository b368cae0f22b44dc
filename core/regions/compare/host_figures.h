#pragma once

#include "core/model/run.h"

namespace fusescope {

// A profile's total, or one of its scopes.
struct HostRow {
  const HostProfile* profile = nullptr;
  std::string scope;
  std::string path;
  std::int64_t depth = 0;  // 0 for the total, which is taken with tracing off
  bool parallel = false;   // It, or a scope above it, ran on other threads.
  bool forks = false;      // It is the first such scope of its path.
  std::optional<std::int64_t> count;
  std::optional<double> total_us;
  std::optional<double> self_us;
};

[[nodiscard]] HostRow host_total(const HostProfile& profile);
// The total, then the scopes depth first, the longest first.
[[nodiscard]] std::vector<HostRow> host_rows(const HostProfile& profile);
}  // namespace fusescope
