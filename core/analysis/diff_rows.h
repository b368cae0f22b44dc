#pragma once

#include "core/model/run.h"
#include "core/stats/quantile.h"

namespace fusescope {

struct DiffRow {
  std::string kind;  // "region", "step", "kernel", "point" or "environment"
  std::string item;
  std::optional<std::string> provider;
  std::optional<std::string> region;  // In the new run
  std::optional<std::string> source;
  std::optional<double> base_us;
  std::optional<double> new_us;
  std::optional<Interval> ratio_range;
  double calls = 1;
  std::string verdict;
  std::vector<std::string> changes;

  // Sets the verdict from the range of the ratio.
  void judge(double floor_us);
  void mark_unmatched(bool is_new) { verdict = is_new ? "added" : "removed"; }
};

// Two processes differ by more than the samples of one, so the bulk of the samples has to move.
[[nodiscard]] std::optional<Interval> ratio_range(const std::vector<double>& base_ns,
                                                  const std::vector<double>& new_ns);

void add_region_rows(const Run& base, const Run& next, std::vector<DiffRow>& rows);

}  // namespace fusescope
