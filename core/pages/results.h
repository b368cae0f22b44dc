#pragma once

#include <cstdint>

#include "core/findings/finding.h"
#include "core/regions/compare/comparison.h"
#include "core/views/table.h"

namespace fusescope {

// The most that pages hold. Those with the largest gaps or the most time are kept.
struct Limits {
  std::size_t regions = SIZE_MAX;
  std::size_t drawn_regions = SIZE_MAX;
  std::size_t sampled_regions = SIZE_MAX;
  std::size_t rows = SIZE_MAX;  // Of ops or kernels
  std::size_t modules = SIZE_MAX;
  std::size_t steps = SIZE_MAX;    // Of separate programs. The ranks of a job count as one.
  std::size_t entries = SIZE_MAX;  // Findings, sentences or bars of the summary
  std::size_t drawn_edges = SIZE_MAX;
};

// What several pages need of a run. It rearranges the views, and works out no figure of its own.
struct Results {
  const Run* run = nullptr;
  std::string path;
  Limits limits;
  std::vector<Finding> findings;
  std::vector<Comparison> comparisons;  // In the order of `regions`
  Table regions;
  Table problems;
  std::string command;
  std::string machine;
  std::string caveats;  // To be shown beside the regions' verdicts
  std::string doubts;   // A count of the warnings and errors

  [[nodiscard]] std::optional<std::size_t> row_of(const std::string& region) const;
  [[nodiscard]] std::string heading_of(const std::string& region) const;
};

[[nodiscard]] Results results_of(const Run& run, std::string path = "", const Limits& limits = {});

// The versions that decide what a compiler makes.
[[nodiscard]] std::string versions_text(const Run& run, std::string_view separator = ", ");

}  // namespace fusescope
