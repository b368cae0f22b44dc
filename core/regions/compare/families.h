#pragma once

#include "core/regions/compare/comparison.h"

namespace fusescope {

// The regions that have the same ops, at any size and in any model of the run.
struct FamilyFigures {
  std::string family;
  Comparison worst;  // The region in which the subject loses most
  std::int64_t regions = 0;
  std::int64_t calls = 0;  // In one step of every model
  std::vector<std::string> models;
  // Over those calls, where the subject is firmly slower than its rival, and where it is firmly faster
  std::optional<double> lost_us;
  std::optional<double> won_us;
};

// Largest loss first. Times of different pairs of providers never add up, so each pair has its own entry.
[[nodiscard]] std::vector<FamilyFigures> family_figures(const Run& run);

}  // namespace fusescope
