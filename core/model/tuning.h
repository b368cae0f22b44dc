#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

// What `fusescope tune` tried, and what came of it.
namespace fusescope {

inline constexpr std::string_view kBeforeRole = "before";
inline constexpr std::string_view kAfterRole = "after";

// One start of the script.
struct ScriptTrial {
  std::int64_t number = 0;
  std::string role;  // "before", "after", "candidate" or "value check"
  std::vector<std::string> switches;
  std::string status;
  std::vector<double> steps_ns;
  std::optional<double> compile_s;
  std::int64_t cached_graphs = 0;  // That torch's cache spared it from compiling
  std::optional<std::int64_t> peak_bytes;
  double wall_s = 0;
};

struct SwitchOutcome {
  std::string name;
  std::string outcome;  // "kept", "rejected" or "not tried"
  std::string reason;
  std::optional<double> gain_ns;       // Per step
  std::optional<double> predicted_ns;  // By the finding that points to it
  std::optional<std::string> code;
};

}  // namespace fusescope
