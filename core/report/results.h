#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "core/model/run.h"
#include "core/pages/plot.h"
#include "core/regions/compare/comparison.h"
#include "core/report/overview.h"
#include "core/views/table.h"

namespace fusescope {

struct Listing {
  std::string title;
  std::string text;
};

struct RegionResults {
  std::string id;
  std::string heading;
  std::string verdict;  // A sentence that names the pair, then a line for each provider that failed
  std::string ops;
  std::vector<Listing> programs;
  Table timings;  // One row per provider
  Table source;
  Table kernels;
  Table traffic;
};

// What the app and the report show of a run. It rearranges the views, and works out no figure of its own.
struct RunResults {
  std::string command;
  std::string machine;
  std::string pair_note;              // Whom ratios and verdicts are about
  std::vector<std::string> caveats;   // To be shown beside the regions' verdicts
  std::optional<std::string> doubts;  // A count of the warnings and errors
  Table summary;
  std::vector<Comparison> comparisons;  // In the order of `regions`. They point into the run.
  Table regions;
  Table kernels;
  std::optional<Table> configs;
  Table problems;
  Table facts;
  Plot comparison;
  Plot bandwidth;
  std::size_t all_kernels = 0;  // Of which `kernels` may hold only some

  [[nodiscard]] std::optional<std::size_t> row_of(const std::string& region) const;
  [[nodiscard]] std::string ratio_note(const TimeKind& kind = kTimeKinds.front()) const;
  [[nodiscard]] std::string heading_of(const std::string& region) const;
};

struct ResultLimits {
  std::size_t regions = SIZE_MAX;  // Those with the largest gaps
  std::size_t kernels = SIZE_MAX;  // If this is set, those with the most time, in that order
};

[[nodiscard]] RunResults results_of(const Run& run, const ResultLimits& limits = {});

// For one row of `regions`. Those of all regions would take most of the time of opening a large run.
[[nodiscard]] RegionResults region_results(const Run& run, const RunResults& results, std::size_t row);

}  // namespace fusescope
