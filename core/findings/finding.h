#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/model/run.h"

namespace fusescope {

// A cause of slowness, with a price and a remedy.
struct Finding {
  std::string kind;
  std::optional<double> worth_ns;  // What the remedy should win per step
  std::optional<SourceLine> source;
  std::optional<std::string> module;
  std::string text;
  std::string advice;
  std::optional<std::string> switch_name;  // If the remedy can be made from outside the script
  bool changes_results = false;
  double blocked_ns = 0;  // What it would win besides, if the host kept up
  const RealStep* step = nullptr;
  std::vector<const OpTotal*> ops;  // That the price rests on, if it rests on ops

  [[nodiscard]] std::optional<double> percent() const;
};

// The step that prices rest on. For an imported trace, that is without the profiler's own cost.
[[nodiscard]] inline double priced_step_ns(const RealStep& step) {
  return step.unprofiled_step_ns.value_or(step.step_ns());
}

// Largest first. The ranks of a job take one time, so one rank that waits speaks for them all.
[[nodiscard]] std::vector<Finding> findings_of(const Run& run);

// The steps that findings_of() speaks of.
[[nodiscard]] std::vector<const RealStep*> leading_steps(const Run& run);

}  // namespace fusescope
