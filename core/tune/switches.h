#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/findings/finding.h"
#include "core/model/switches.h"

namespace fusescope {

inline constexpr std::string_view kAnyWork = "any";
inline constexpr std::string_view kClippingWork = "clipping";

// What a trial of a switch has to wait for.
enum class SwitchCost : std::uint8_t { kStart, kCompile, kLongCompile };

enum class SwitchNeed : std::uint8_t { kNothing, kCompiledModel, kEagerModel };

struct SwitchTraits {
  std::vector<std::string> uses{"on"};  // Those that `tune` tries, in this order
  std::vector<std::string> other_uses;  // That a plan may give too
  bool is_count = false;                // Whether a plan may give any other number
  std::vector<FindingKind> findings;    // What makes it worth a trial
  std::string_view work;                // So does this kind of op on a GPU, if it takes a notable time.
  SwitchCost cost = SwitchCost::kStart;
  SwitchNeed need = SwitchNeed::kNothing;
  std::vector<Switch> brings;  // Are turned on with it
  bool lowers_precision = false;
  bool touches_data = false;
  bool redraws = false;       // Whether it may give the model other random numbers
  bool seldom_loses = false;  // So others are tried on top of it before it has been timed.
};

[[nodiscard]] SwitchTraits traits_of(Switch which);

// Whether it stands in for `compile` in a job that is too short for that.
[[nodiscard]] bool compiles_quickly(Switch which);

// For a switch of an earlier release that could not be made safe: what to do in its place.
[[nodiscard]] std::optional<std::string_view> advice_for_retired_switch(std::string_view name);

}  // namespace fusescope
