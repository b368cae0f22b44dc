#include "core/views/diff.h"

#include <fmt/core.h>

#include <algorithm>
#include <functional>
#include <map>

#include "core/analysis/diff_rows.h"
#include "core/analysis/kernel_label.h"
#include "core/analysis/sweep_curves.h"
#include "core/model/strings.h"
#include "core/views/table_builder.h"

namespace fusescope {
namespace {

constexpr double kLeastChange = 0.02;
constexpr double kMostSameSpread = 0.1;
constexpr double kImportedFloorUs = 1;  // Older traces and nvFuser's table round to it.
constexpr std::array<std::string_view, 10> kVerdictOrder{
    "failed", "slower", "faster", "fixed", "resized", "added", "removed", "changed", "undecided", "same"};

// Calls `compare` with what both sides have under each key, or with null for a side that lacks it.
template <typename Items, typename Compare>
void for_each_pair(const Items& base, const Items& next, Compare compare) {
  for (const auto& [key, item] : next) compare(key, base.contains(key) ? &base.at(key) : nullptr, &item);
  for (const auto& [key, item] : base) {
    if (!next.contains(key)) compare(key, &item, static_cast<decltype(&item)>(nullptr));
  }
}

void add_step_rows(const Run& base, const Run& next, std::vector<DiffRow>& rows) {
  const auto steps_of = [](const Run& run) {
    std::map<std::string, const KernelProfile*> steps;
    for (const KernelProfile& profile : run.kernel_profiles) {
      if (profile.context == kStepContext && !profile.steps_ns.empty())
        steps[profile.provider.value_or("")] = &profile;
    }
    return steps;
  };
  const auto is_quiet = [](const KernelProfile& step) { return !step.was_crowded() && !step.shared_gpu(); };
  for_each_pair(steps_of(base), steps_of(next),
                [&](const std::string& provider, const KernelProfile* const* before,
                    const KernelProfile* const* after) {
                  DiffRow& row = rows.emplace_back(DiffRow{"step", "whole step", provider});
                  if (before != nullptr) row.base_us = *median((*before)->steps_ns) / 1000;
                  if (after != nullptr) row.new_us = *median((*after)->steps_ns) / 1000;
                  if (before == nullptr || after == nullptr) return row.mark_unmatched(after != nullptr);
                  if (is_quiet(**before) && is_quiet(**after))
                    row.ratio_range = ratio_range((*before)->steps_ns, (*after)->steps_ns);
                  row.judge(0);
                });
}

// All the launches of one name in a run's imported files.
struct NamedKernel {
  double count = 0;
  double total_ns = 0;
  double spread_count = 0;             // The launches of rows that have deciles
  std::array<double, 9> deciles_ns{};  // Summed over those
  std::optional<std::int64_t> registers;
};

std::map<std::string, NamedKernel> imported_kernels(const Run& run) {
  std::map<std::string, NamedKernel> kernels;
  for (const KernelProfile& profile : run.kernel_profiles) {
    for (const KernelTotal& total : profile.kernels) {
      if (profile.context != kImportedContext || total.kernel.kind != "kernel") continue;
      NamedKernel& named = kernels[total.kernel.name];
      const auto count = static_cast<double>(total.count);
      named.count += count;
      named.total_ns += total.total_ns.value_or(0);
      named.registers = std::max(named.registers, total.kernel.registers);
      if (total.deciles_ns.size() != named.deciles_ns.size()) continue;
      named.spread_count += count;
      for (std::size_t index = 0; index < named.deciles_ns.size(); ++index)
        named.deciles_ns.at(index) += count * total.deciles_ns[index];
    }
  }
  return kernels;
}

// One name may serve many sizes, so each decile is set against its own kind.
std::optional<Interval> decile_range(const NamedKernel& before, const NamedKernel& after) {
  if (2 * before.spread_count < before.count || 2 * after.spread_count < after.count ||
      before.deciles_ns.front() <= 0)
    return std::nullopt;
  std::vector<double> ratios;
  for (std::size_t index = 0; index < before.deciles_ns.size(); ++index) {
    ratios.push_back(after.deciles_ns.at(index) / after.spread_count /
                     (before.deciles_ns.at(index) / before.spread_count));
  }
  return Interval{std::ranges::min(ratios), std::ranges::max(ratios)};
}

void add_kernel_rows(const Run& base, const Run& next, std::vector<DiffRow>& rows) {
  for_each_pair(imported_kernels(base), imported_kernels(next),
                [&](const std::string& name, const NamedKernel* before, const NamedKernel* after) {
                  DiffRow& row = rows.emplace_back(DiffRow{
                      .kind = "kernel", .item = name, .calls = (after != nullptr ? after : before)->count});
                  if (before != nullptr && before->total_ns > 0)
                    row.base_us = before->total_ns / before->count / 1000;
                  if (after != nullptr && after->total_ns > 0)
                    row.new_us = after->total_ns / after->count / 1000;
                  if (before == nullptr || after == nullptr) return row.mark_unmatched(after != nullptr);
                  if (before->count != after->count)
                    row.changes.push_back(fmt::format("launches from {} to {}", before->count, after->count));
                  if (before->registers && after->registers && before->registers != after->registers)
                    row.changes.push_back(
                        fmt::format("registers from {} to {}", *before->registers, *after->registers));
                  row.ratio_range = decile_range(*before, *after);
                  row.judge(kImportedFloorUs);
                });
}

void add_point_rows(const Run& base, const Run& next, std::vector<DiffRow>& rows) {
  using Point = std::pair<const Sweep*, const SweepPoint*>;
  const auto points_of = [](const Run& run) {
    std::map<std::pair<std::string, std::string>, Point> points;
    for (const Sweep& sweep : run.sweeps) {
      for (const SweepPoint& point : sweep.points) {
        const bool is_time = !point.samples_ns.empty() || (point.value && sweep.unit == "us");
        if (is_time)
          points[{fmt::format("{} at {} {}", sweep.name, size_text(point.x), point.cache.value_or("")),
                  point.series}] = {&sweep, &point};
      }
    }
    return points;
  };
  const auto us_of = [](const Point* point) {
    return point == nullptr                    ? std::nullopt
           : point->second->samples_ns.empty() ? point->second->value
                                               : *median(point->second->samples_ns) / 1000;
  };
  for_each_pair(points_of(base), points_of(next),
                [&](const auto& key, const Point* before, const Point* after) {
                  DiffRow& row = rows.emplace_back(DiffRow{.kind = "point",
                                                           .item = std::string(trimmed(key.first)),
                                                           .provider = key.second,
                                                           .base_us = us_of(before),
                                                           .new_us = us_of(after)});
                  if (before == nullptr || after == nullptr) return row.mark_unmatched(after != nullptr);
                  const SweepPoint& old_point = *before->second;
                  const SweepPoint& new_point = *after->second;
                  row.ratio_range = ratio_range(old_point.samples_ns, new_point.samples_ns);
                  if (old_point.low > 0 && old_point.high && new_point.low && new_point.high)
                    row.ratio_range = {*new_point.low / *old_point.high, *new_point.high / *old_point.low};
                  const Device* device = next.find_device(after->first->device.value_or(""));
                  row.judge(device == nullptr ? 0 : device->floor_ns / 1000);
                });
}

void add_environment_rows(const Run& base, const Run& next, std::vector<DiffRow>& rows) {
  const auto facts_of = [](const Run& run) {
    std::map<std::string, std::string> facts;
    for (const Fact& fact : run.facts) {
      if (fact.section == "version" || fact.section == "machine") facts[fact.name] = fact.value;
      if (fact.section == "device") facts["device"] = fact.value;
    }
    for (const Device& device : run.devices) facts[device.id] = device.name;
    return facts;
  };
  for_each_pair(
      facts_of(base), facts_of(next),
      [&](const std::string& name, const std::string* before, const std::string* after) {
        if (before != nullptr && after != nullptr && *before == *after) return;
        rows.push_back({.kind = "environment",
                        .item = name,
                        .verdict = "changed",
                        .changes = {fmt::format("from {} to {}", before != nullptr ? *before : "none",
                                                after != nullptr ? *after : "none")}});
      });
}

std::optional<double> change_us(const DiffRow& row) {
  return row.base_us || row.new_us
             ? std::optional(row.calls * (row.new_us.value_or(0) - row.base_us.value_or(0)))
             : std::nullopt;
}

Table kept_rows(const Table& diff,
                const std::function<bool(std::size_t row, const std::string& verdict)>& is_kept) {
  Table kept{diff.name, diff.columns};
  for (std::size_t row = 0; row < diff.rows.size(); ++row) {
    if (is_kept(row, std::get<std::string>(diff.at(row, "verdict")))) kept.rows.push_back(diff.rows[row]);
  }
  return kept;
}

}  // namespace

std::optional<Interval> ratio_range(const std::vector<double>& base_ns, const std::vector<double>& new_ns) {
  if (new_ns.empty() || !(quantile(base_ns, 0.2) > 0)) return std::nullopt;
  return Interval{*quantile(new_ns, 0.2) / *quantile(base_ns, 0.8),
                  *quantile(new_ns, 0.8) / *quantile(base_ns, 0.2)};
}

void DiffRow::judge(double floor_us) {
  verdict = "undecided";
  if (!ratio_range || !base_us || !new_us) return;
  const bool is_above_floor = std::abs(*new_us - *base_us) > floor_us;
  if (is_above_floor && ratio_range->low > 1 + kLeastChange) {
    verdict = "slower";
  } else if (is_above_floor && ratio_range->high < 1 - kLeastChange) {
    verdict = "faster";
  } else if (!is_above_floor ||
             (ratio_range->low > 1 - kMostSameSpread && ratio_range->high < 1 + kMostSameSpread)) {
    verdict = "same";
  }
}

Table diff_table(const Run& base, const Run& next) {
  using Row = DiffRow;
  std::vector<Row> rows;
  for (const auto add :
       {add_step_rows, add_region_rows, add_kernel_rows, add_point_rows, add_environment_rows})
    add(base, next, rows);
  std::ranges::stable_sort(rows, {}, [](const Row& row) {
    return std::pair(std::ranges::find(kVerdictOrder, row.verdict), -std::abs(change_us(row).value_or(0)));
  });
  const auto bound = [](double Interval::*end) {
    return [end](const Row& row) {
      return row.ratio_range ? std::optional(*row.ratio_range.*end) : std::nullopt;
    };
  };
  TableBuilder table("diff", rows);
  table.primary("kind", "Kind", Unit::kText,
                "A region, a whole step, an imported kernel, a sweep's point, or the environment.",
                &Row::kind);
  table.primary("label", "Item", Unit::kText, "What was compared.", [](const Row& row) {
    return shortened(row.kind == "kernel" ? kernel_label(row.item) : row.item, 60);
  });
  table.detail("item", "Full name", Unit::kText, "Its id or full name.", &Row::item);
  table.detail("region", "Region", Unit::kText, "The region's id in the new run.", &Row::region);
  table.primary("source", "Source", Unit::kText, "The region's main line of code.", &Row::source);
  table.primary("provider", "Provider", Unit::kText, "The provider or series.", &Row::provider);
  table.primary("base_us", "Base us", Unit::kMicroseconds,
                "One call or launch in the baseline. A region's time is cold device time.", &Row::base_us);
  table.primary("new_us", "New us", Unit::kMicroseconds, "The same in the new run.", &Row::new_us);
  table.primary("ratio", "Ratio", Unit::kRatio, "New over base.", [](const Row& row) {
    return row.base_us > 0 && row.new_us ? std::optional(*row.new_us / *row.base_us) : std::nullopt;
  });
  table.primary("ratio_low", "Low", Unit::kRatio,
                "The least ratio that the noise allows. The gate goes by it.", bound(&Interval::low));
  table.primary("ratio_high", "High", Unit::kRatio, "The greatest.", bound(&Interval::high));
  table.primary("change_us", "Change us", Unit::kMicroseconds,
                "The difference, times the calls per step or the launches.", change_us);
  table.primary("verdict", "Verdict", Unit::kText, "Said of the new run.", &Row::verdict);
  table.primary("changes", "Also changed", Unit::kText, "What else differs.", [](const Row& row) {
    return row.changes.empty() ? std::nullopt : std::optional(joined(row.changes, "; "));
  });
  return table.take();
}

Table regressions(const Table& diff, double percent) {
  return kept_rows(diff, [&](std::size_t row, const std::string& verdict) {
    return verdict == "failed" ||
           (verdict == "slower" && as_number(diff.at(row, "ratio_low")) > 1 + percent / 100);
  });
}

Table notable_rows(const Table& diff) {
  return kept_rows(diff, [&](std::size_t row, const std::string& verdict) {
    return (verdict != "same" && verdict != "undecided") ||
           std::holds_alternative<std::string>(diff.at(row, "changes"));
  });
}

std::string diff_counts(const Table& diff) {
  std::vector<std::string> counts;
  for (const std::string_view verdict : kVerdictOrder) {
    if (const std::size_t count = diff.where("verdict", verdict).rows.size())
      counts.push_back(fmt::format("{} {}", count, verdict));
  }
  return counts.empty() ? "nothing to compare" : joined(counts, ", ");
}

}  // namespace fusescope
