#pragma once

#include <map>

#include "core/diff/diff.h"

// What the parts of the diff share.
namespace fusescope {

// Calls `compare` with what both sides have under each key, or with null for a side that lacks it.
template <typename Items, typename Compare>
void for_each_pair(const Items& base, const Items& next, Compare compare) {
  for (const auto& [key, item] : next) compare(key, base.contains(key) ? &base.at(key) : nullptr, &item);
  for (const auto& [key, item] : base) {
    if (!next.contains(key)) compare(key, &item, static_cast<decltype(&item)>(nullptr));
  }
}

// Two processes differ by more than the samples of one, so the bulk of the samples has to move.
[[nodiscard]] std::optional<Interval> ratio_range(const std::vector<double>& base_ns,
                                                  const std::vector<double>& new_ns);

// Sets the verdict and the range per step, from the row's times and calls and the range of one call's ratio.
void judge_row(DiffRow& row, std::optional<Interval> call_range, double floor_us);
// The same for sums, which have no samples to show their noise.
void judge_sum(DiffRow& row, double floor_us);
// The same for what either run may have failed to time. Returns false, and leaves the verdict, if neither
// did.
bool judge_statuses(DiffRow& row, const Status& before, const Status* after);
void mark_unmatched(DiffRow& row, bool is_new);
void note_change(DiffRow& row, std::string_view what, const std::string& before, const std::string& after);

using WorkTimes = std::map<std::string, double>;  // Microseconds per step, by the name of a part of it
void add_work_rows(const WorkTimes& base, const WorkTimes& next, const std::optional<std::string>& provider,
                   std::vector<DiffRow>& rows);

void add_step_rows(const Run& base, const Run& next, std::vector<DiffRow>& rows);
void add_imported_rows(const Run& base, const Run& next, std::vector<DiffRow>& rows);
void add_region_rows(const Run& base, const Run& next, std::vector<DiffRow>& rows);

}  // namespace fusescope
