#pragma once

#include <span>

#include "core/pages/drawing.h"
#include "core/regions/compare/comparison.h"
#include "core/trace/step_figures.h"

namespace fusescope {

// The step as one bar of its phases, each with a strip for its idle share. A box's row is its phase's
// position.
[[nodiscard]] Drawing phases_drawing(const RealStep& step, double width);

// A stacked bar of the kinds of work for each step, all on one scale.
[[nodiscard]] Drawing steps_drawing(const std::vector<StepFigures>& steps, double width);

struct RatioRow {
  const Comparison* comparison;
  Verdict verdict;
  std::string name;
  std::size_t position = 0;  // Among the comparisons
};

// The regions that have a ratio in one kind of series.
[[nodiscard]] std::vector<RatioRow> ratio_rows(std::span<const Comparison> comparisons,
                                               std::string_view kind);

// A two-sided bar of each region's ratio, with its interval. A box's row is its region's position.
[[nodiscard]] Drawing ratios_drawing(const std::vector<RatioRow>& rows, double width);

// Every valid sample of each provider in one kind of series, over a box from the 0.2 to the 0.8 quantile.
[[nodiscard]] Drawing samples_drawing(const Comparison& comparison, std::string_view kind, double width);

}  // namespace fusescope
