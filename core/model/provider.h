#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace fusescope {

// The compilers. Each is also the name of its provider without options.
inline constexpr std::string_view kEager = "eager";
inline constexpr std::string_view kInductor = "inductor";
inline constexpr std::string_view kNvfuser = "nvfuser";
inline constexpr std::string_view kThunder = "thunder";

// A compiler with options.
struct Provider {
  std::string_view name;
  std::string_view compiler;
  std::string_view mode;     // torch.compile's. Modes compile slowly, so they run only on request.
  bool runs_regions = true;  // In a worker, or where a plan moves one
  bool runs_graphs = true;   // And so whole steps
  bool needs_gpu = false;
};

[[nodiscard]] std::span<const Provider> all_providers();
// Null for a name that is none of ours, as in an imported file.
[[nodiscard]] const Provider* find_provider(std::string_view name);
// Eager comes first.
[[nodiscard]] std::vector<std::string> provider_names(bool Provider::*ability);
// What runs the whole step in which this provider runs the regions.
[[nodiscard]] std::string_view step_provider_of(std::string_view name);

}  // namespace fusescope
