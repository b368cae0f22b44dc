#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace fusescope {

inline constexpr std::string_view kCompileSwitch = "compile";
inline constexpr std::string_view kCudaGraphsSwitch = "cuda graphs";
inline constexpr std::string_view kAnyWork = "any";
inline constexpr std::string_view kClippingWork = "clipping";

// What a trial of a switch has to wait for.
enum class SwitchCost : std::uint8_t { kStart, kCompile, kLongCompile };

// A change that can be made from outside a script. The module of its name in the Python package makes it.
struct Switch {
  std::string_view name;
  std::vector<std::string> uses{"on"};  // Those that `tune` tries, in this order
  bool is_count = false;                // Whether a plan may give any other number
  std::string_view finding;             // The kind of finding that makes it worth a trial
  std::string_view work;                // So does this kind of op on a GPU, if it takes a notable time.
  SwitchCost cost = SwitchCost::kStart;
  bool needs_compiler = false;
  bool lowers_precision = false;
  bool touches_data = false;
  bool redraws = false;  // Whether it may give dropout other random numbers
};

[[nodiscard]] const std::vector<Switch>& all_switches();
// Throws std::out_of_range for an unknown name.
[[nodiscard]] const Switch& switch_named(std::string_view name);

}  // namespace fusescope
