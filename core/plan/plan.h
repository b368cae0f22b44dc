#pragma once

#include <filesystem>
#include <map>

#include "core/model/json.h"

// Which switches to turn on, and what to run each graph, attention call and region with. docs/acting.md
// describes the file.
namespace fusescope {

// Format 2 adds switches and families. A plan without them is written as format 1.
inline constexpr int kPlanFormat = 2;

struct Choice {
  std::string use;
  std::string fallback;  // What runs without the plan: "default" in the file
  std::string what;
  std::string reason;
  double gain_us = 0;  // Per step, over the default. These add up to the predicted gain.
  std::string family;  // Lets a graph or an attention call of other sizes take this choice
};

using Choices = std::map<std::string, Choice>;  // By id

struct Plan {
  std::optional<std::string> gpu;  // Empty for the CPU
  std::map<std::string, std::string> versions;
  std::string incumbent{kEager};
  std::optional<double> incumbent_step_us;
  double predicted_gain_us = 0;
  Choices graphs;
  Choices attention;
  Choices regions;
  Choices switches;  // By name
};

// Throws InputError if the run has nothing to choose among.
[[nodiscard]] Plan make_plan(const Run& run);

[[nodiscard]] std::string plan_json(const Plan& plan);
// Both throw InputError, with the place of the fault.
[[nodiscard]] Plan parse_plan(std::string_view text, const std::string& name);
[[nodiscard]] Plan read_plan(const std::filesystem::path& path);

// How the machine at hand differs from the plan's. An empty version is not compared.
[[nodiscard]] std::vector<std::string> plan_warnings(const Plan& plan, const std::optional<std::string>& gpu,
                                                     const std::map<std::string, std::string>& versions);

// What `plan` prints, and what `apply --verify` prints of the steps that it timed.
[[nodiscard]] std::string plan_text(const Plan& plan);
[[nodiscard]] std::string verification_text(const Plan& plan, const Run& verified);

}  // namespace fusescope
