#pragma once

#include <filesystem>
#include <map>

#include "core/model/json.h"
#include "core/model/switches.h"

// Which switches to turn on, and what the switch `compilers` runs each graph and region with. docs/tuning.md
// describes the file.
namespace fusescope {

inline constexpr int kPlanFormat = 3;

struct Choice {
  std::string use;
  std::string fallback;  // What runs without the plan: "default" in the file
  std::string what;
  std::string reason;
  double gain_us = 0;  // Per step, over the default. These add up to the predicted gain.
  std::string family;  // Lets a graph of other sizes take this choice
};

using Choices = std::map<std::string, Choice>;  // By id

struct Plan {
  std::optional<std::string> gpu;  // Empty for the CPU
  std::map<std::string, std::string> versions;
  std::string incumbent{kEager};
  std::optional<double> incumbent_step_us;
  double predicted_gain_us = 0;
  Choices graphs;
  Choices regions;
  std::map<Switch, Choice> switches;
  std::vector<std::string> notices;  // Of what an earlier release's plan asks for in vain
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

[[nodiscard]] std::string plan_text(const Plan& plan);

// Turns `compilers` on if the plan has anything for it, and makes a switch of the most valuable choice for
// attention.
void turn_choices_into_switches(Plan& plan, const Choices& attention);

}  // namespace fusescope
