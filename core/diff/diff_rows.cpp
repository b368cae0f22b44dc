#include "core/diff/diff_rows.h"

#include <algorithm>
#include <cmath>

namespace fusescope {
namespace {

constexpr double kLeastChange = 0.02;
constexpr double kMostSameSpread = 0.1;

// A region that no step calls can still be compared with itself, by the call.
std::optional<double> calls_ratio(const DiffRow& row) {
  if (row.base_calls == row.new_calls) return 1;
  return row.base_calls > 0 ? std::optional(row.new_calls / row.base_calls) : std::nullopt;
}

}  // namespace

std::optional<double> DiffRow::ratio() const {
  const auto calls = calls_ratio(*this);
  return base_us > 0 && new_us && calls ? std::optional(*calls * *new_us / *base_us) : std::nullopt;
}

std::optional<double> DiffRow::change_us() const {
  if ((!base_us && !new_us) || (!base_us && base_calls > 0) || (!new_us && new_calls > 0))
    return std::nullopt;
  return new_calls * new_us.value_or(0) - base_calls * base_us.value_or(0);
}

std::optional<Interval> ratio_range(const std::vector<double>& base_ns, const std::vector<double>& new_ns) {
  if (new_ns.empty() || !(quantile(base_ns, 0.2) > 0)) return std::nullopt;
  return Interval{*quantile(new_ns, 0.2) / *quantile(base_ns, 0.8),
                  *quantile(new_ns, 0.8) / *quantile(base_ns, 0.2)};
}

void judge_row(DiffRow& row, std::optional<Interval> call_range, double floor_us) {
  const auto calls = calls_ratio(row);
  row.verdict = calls ? Ruling::kUndecided : Ruling::kAdded;
  if (!call_range || !row.base_us || !row.new_us || !calls) return;
  const Interval range{*calls * call_range->low, *calls * call_range->high};
  row.ratio_range = range;
  const bool is_above_floor =
      std::abs(*calls * *row.new_us - *row.base_us) > std::min(*calls, 1.0) * floor_us;
  if (is_above_floor && range.low > 1 + kLeastChange) {
    row.verdict = Ruling::kSlower;
  } else if (is_above_floor && range.high < 1 - kLeastChange) {
    row.verdict = Ruling::kFaster;
  } else if (!is_above_floor || (range.low > 1 - kMostSameSpread && range.high < 1 + kMostSameSpread)) {
    row.verdict = Ruling::kSame;
  }
}

void judge_sum(DiffRow& row, double floor_us) {
  const auto ratio = row.ratio();
  judge_row(row, ratio ? std::optional(Interval{*ratio, *ratio}) : std::nullopt, floor_us);
}

bool judge_statuses(DiffRow& row, const Status& before, const Status* after) {
  if (row.base_us && row.new_us) return false;
  note_change(row, "status", before.text(), after == nullptr ? "" : after->text());
  const bool has_failed = after != nullptr && after->has_failed();
  row.verdict = row.new_us     ? Ruling::kFixed
                : !row.base_us ? Ruling::kUndecided
                : has_failed   ? Ruling::kFailed
                               : Ruling::kLost;
  return true;
}

void mark_unmatched(DiffRow& row, bool is_new) {
  row.verdict = is_new ? Ruling::kAdded : Ruling::kRemoved;
  (is_new ? row.base_calls : row.new_calls) = 0;
}

void note_change(DiffRow& row, std::string_view what, const std::string& before, const std::string& after) {
  if (before != after) row.changes.push_back({std::string(what), before, after});
}

}  // namespace fusescope
