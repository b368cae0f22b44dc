#include <algorithm>
#include <functional>
#include <map>
#include <set>

#include "core/diff/diff_rows.h"
#include "core/model/quantity_text.h"
#include "core/regions/compare/comparison.h"

namespace fusescope {
namespace {

using Pairs = std::vector<std::pair<const Comparison*, const Comparison*>>;

std::string place_of(const Region& region) {
  return region.source.empty() ? "" : place_text(region.source.front());
}

// A library's upgrade moves its lines about, and torch's changes the ops that a line becomes.
Pairs match(const std::vector<Comparison>& base, const std::vector<Comparison>& next) {
  const auto bytes = [](const Region& region) {
    return std::to_string(total_bytes(region.traffic).value_or(0));
  };
  const auto text = [](const Region& region) {
    return region.source.empty() ? "" : region.source.front().text;
  };
  const std::vector<std::function<std::string(const Region&)>> keys{
      [](const Region& region) { return region.id; },
      [&](const Region& region) {
        return region.family + region.direction + place_of(region) + bytes(region);
      },
      [&](const Region& region) { return region.family + region.direction + place_of(region); },
      [&](const Region& region) {
        return region.source.empty() ? "" : region.direction + text(region) + bytes(region);
      },
      [&](const Region& region) { return region.family + region.direction; },
      [&](const Region& region) { return region.source.empty() ? "" : region.direction + place_of(region); }};
  Pairs pairs;
  std::vector<const Comparison*> unmatched;
  unmatched.reserve(base.size());
  for (const Comparison& entry : next) pairs.emplace_back(nullptr, &entry);
  for (const Comparison& entry : base) unmatched.push_back(&entry);
  for (const auto& key : keys) {
    // Only what is alone with its key on both sides is a match.
    std::map<std::string, std::pair<std::vector<const Comparison*>, std::vector<Pairs::pointer>>> groups;
    for (const Comparison* entry : unmatched) groups[key(*entry->region)].first.push_back(entry);
    for (auto& pair : pairs) {
      if (pair.first == nullptr) groups[key(*pair.second->region)].second.push_back(&pair);
    }
    unmatched.clear();
    for (auto& [name, group] : groups) {
      if (!name.empty() && group.first.size() == 1 && group.second.size() == 1) {
        group.second.front()->first = group.first.front();
      } else {
        unmatched.insert(unmatched.end(), group.first.begin(), group.first.end());
      }
    }
  }
  for (const Comparison* entry : unmatched) pairs.emplace_back(entry, nullptr);
  return pairs;
}

void add_code_changes(const Run& base, const Measurement& before, const Run& next, const Measurement& after,
                      DiffRow& row) {
  const auto most = [](const Measurement& measurement, std::optional<std::int64_t> Kernel::*member) {
    const auto top = std::ranges::max_element(measurement.kernels, {}, member);
    return top == measurement.kernels.end() || !(*top.*member) ? "" : std::to_string(*(*top.*member));
  };
  note_change(row, "kernels", std::to_string(before.kernels.size()), std::to_string(after.kernels.size()));
  note_change(row, "most registers", most(before, &Kernel::registers), most(after, &Kernel::registers));
  note_change(row, "most spills", most(before, &Kernel::spills), most(after, &Kernel::spills));
  const auto partition = [](const Run& run, const Measurement& measurement) {
    std::pair<std::vector<std::string>, std::string> found;
    const auto graph =
        std::ranges::find(run.graphs, measurement.region + " " + measurement.provider, &SegmentGraph::name);
    for (const Segment& segment : graph == run.graphs.end() ? std::vector<Segment>{} : graph->segments) {
      found.first.push_back(segment.scheduler.value_or("unknown"));
      found.second += segment.code.value_or("");
    }
    return found;
  };
  const auto [old_schedulers, old_code] = partition(base, before);
  const auto [new_schedulers, new_code] = partition(next, after);
  note_change(row, "partition", list_text(old_schedulers), list_text(new_schedulers));
  if (old_code != new_code) row.changes.push_back({"generated code"});
}

// The timed regions of one side, each with its weight.
using Weighted = std::vector<std::pair<double, const Measurement*>>;

// The bulk of the weighted sum's samples, as its 0.2 and 0.8 quantiles. Empty if any region lacks the series.
std::optional<Interval> bulk_ns(const Weighted& parts, std::string_view kind) {
  Interval sum;
  for (const auto& [weight, measurement] : parts) {
    const std::vector<double> samples_ns = measurement->valid_durations_ns(kind);
    if (samples_ns.empty()) return std::nullopt;
    sum.low += weight * *quantile(samples_ns, 0.2);
    sum.high += weight * *quantile(samples_ns, 0.8);
  }
  return sum;
}

void judge_times(const Weighted& before, const Weighted& after, const Comparison& comparison, DiffRow& row) {
  const auto range_in = [&](std::string_view kind) -> std::optional<Interval> {
    const auto base_ns = bulk_ns(before, kind);
    const auto new_ns = bulk_ns(after, kind);
    if (!base_ns || !new_ns || base_ns->low <= 0) return std::nullopt;
    return Interval{new_ns->low / base_ns->high, new_ns->high / base_ns->low};
  };
  std::optional<Interval> range = range_in(kCold);
  const bool is_cpu = comparison.region->device == "cpu";
  // A CPU's cold times move with whatever else its machine does, so the other series have to bear them out.
  for (const std::string_view kind : {kWarm, kWall}) {
    const auto other = is_cpu ? range_in(kind) : std::nullopt;
    if (range && other) range = {std::min(range->low, other->low), std::max(range->high, other->high)};
  }
  const auto was_busy = [&](const auto& part) {
    return is_cpu ? part.second->was_crowded() : part.second->shared_gpu();
  };
  if (std::ranges::any_of(before, was_busy) || std::ranges::any_of(after, was_busy)) {
    range.reset();
    row.doubt = is_cpu ? DiffDoubt::kBusyMachine : DiffDoubt::kSharedGpu;
  }
  judge_row(row, range, comparison.device == nullptr ? 0 : comparison.device->floor_ns / 1000);
}

DiffRow region_row(const Run& base, const Comparison* old_side, const Run& next, const Comparison* new_side,
                   const std::string& provider) {
  const Region& region = *(new_side != nullptr ? new_side : old_side)->region;
  DiffRow row{.kind = DiffKind::kRegion, .item = region.id, .provider = provider};
  if (!region.source.empty()) row.source = place_of(region);
  if (old_side != nullptr) {
    row.base_us = old_side->device_us(provider);
    row.base_calls = static_cast<double>(old_side->region->calls);
  }
  if (new_side != nullptr) {
    row.region = region.id;
    row.new_us = new_side->device_us(provider);
    row.new_calls = static_cast<double>(region.calls);
  }
  if (old_side == nullptr || new_side == nullptr) {
    mark_unmatched(row, new_side != nullptr);
    return row;
  }
  const Measurement* before = old_side->find(provider);
  const Measurement* after = new_side->find(provider);
  if (before == nullptr) {
    row.verdict = Ruling::kAdded;
    return row;
  }
  const Region& old_region = *old_side->region;
  note_change(row, "id", old_region.id, region.id);
  note_change(row, "calls", std::to_string(old_region.calls), std::to_string(region.calls));
  if (old_region.ops != region.ops) row.changes.push_back({"ops"});
  if (judge_statuses(row, before->status, after == nullptr ? nullptr : &after->status)) return row;
  if (total_bytes(old_region.traffic) != total_bytes(region.traffic)) {
    note_change(row, "bytes", bytes_text(total_bytes(old_region.traffic).value_or(0)),
                bytes_text(total_bytes(region.traffic).value_or(0)));
    row.verdict = Ruling::kResized;
  } else {
    add_code_changes(base, *before, next, *after, row);
    judge_times({{1, before}}, {{1, after}}, *new_side, row);
  }
  return row;
}

// One provider's regions in a step. Those whose change is unknown or in doubt are on neither side.
struct RegionSum {
  DiffRow row{.kind = DiffKind::kRegions, .item = "all regions", .base_us = 0, .new_us = 0};
  Weighted before;
  Weighted after;
  const Comparison* any_new = nullptr;
  bool has_removal = false;

  void add(const DiffRow& part, const Comparison* old_side, const Comparison* new_side) {
    row.provider = part.provider;
    if (!part.change_us() || part.doubt != DiffDoubt::kNone) return;
    has_removal |= new_side == nullptr;
    if (part.base_calls > 0) {
      before.emplace_back(part.base_calls, old_side->find(*part.provider));
      *row.base_us += part.base_calls * *part.base_us;
    }
    if (part.new_calls > 0) {
      after.emplace_back(part.new_calls, new_side->find(*part.provider));
      *row.new_us += part.new_calls * *part.new_us;
      any_new = new_side;
    }
  }
};

}  // namespace

void add_region_rows(const Run& base, const Run& next, std::vector<DiffRow>& rows) {
  const std::vector<Comparison> old_regions = compare_regions(base);
  const std::vector<Comparison> new_regions = compare_regions(next);
  std::map<std::string, RegionSum> sums;
  std::vector<const Comparison*> additions;
  for (const auto& [old_side, new_side] : match(old_regions, new_regions)) {
    std::set<std::string> providers;
    for (const Comparison* side : {old_side, new_side}) {
      if (side == nullptr) continue;
      for (const Measurement* entry : side->measurements) providers.insert(entry->provider);
    }
    for (const std::string& provider : providers)
      sums[provider].add(rows.emplace_back(region_row(base, old_side, next, new_side, provider)), old_side,
                         new_side);
    if (old_side == nullptr && new_side->region->calls > 0) additions.push_back(new_side);
  }
  const bool is_cut_short = !next.is_complete();
  for (auto& entry : sums) {
    RegionSum& sum = entry.second;
    if (sum.before.empty()) continue;
    // What was never timed may have taken the place of the regions that are gone.
    const auto is_untimed = [&](const Comparison* added) { return !added->device_us(entry.first); };
    if (sum.after.empty() ||
        (sum.has_removal && (is_cut_short || std::ranges::any_of(additions, is_untimed)))) {
      sum.row.new_us.reset();
      sum.row.verdict = Ruling::kLost;
    } else {
      judge_times(sum.before, sum.after, *sum.any_new, sum.row);
    }
    rows.push_back(std::move(sum.row));
  }
}

}  // namespace fusescope
