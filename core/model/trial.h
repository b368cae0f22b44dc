#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/model/measurement.h"

namespace fusescope {

inline constexpr std::string_view kGraphTrial = "graph";
inline constexpr std::string_view kAttentionTrial = "attention";
// The attention back end that PyTorch picks itself.
inline constexpr std::string_view kDefaultBackend = "default";

// One way to run a whole FX graph or an attention call, forward and backward. A plan chooses among them.
struct Trial {
  std::string kind;
  std::string subject;  // An id from its structure
  std::string description;
  std::int64_t calls = 0;  // Per step
  std::string candidate;
  Status status;
  std::vector<double> samples_ns;     // Of one call: wall time for a graph, and device time for attention
  std::optional<std::string> family;  // An id that stays the same at other sizes
};

}  // namespace fusescope
