#include <fmt/core.h>

#include <algorithm>
#include <functional>
#include <map>

#include "core/analysis/comparison.h"
#include "core/analysis/diff_rows.h"
#include "core/model/quantity_text.h"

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

void note_change(DiffRow& row, std::string_view what, const std::string& before, const std::string& after) {
  if (before != after)
    row.changes.push_back(fmt::format("{} from {} to {}", what, before.empty() ? "none" : before,
                                      after.empty() ? "none" : after));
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
  if (old_code != new_code) row.changes.emplace_back("generated code");
}

void judge_times(const Measurement& before, const Measurement& after, const Comparison& comparison,
                 DiffRow& row) {
  const auto range_in = [&](std::string_view kind) {
    return ratio_range(before.valid_durations_ns(kind), after.valid_durations_ns(kind));
  };
  row.ratio_range = range_in(kCold);
  const bool is_cpu = comparison.region->device == "cpu";
  // A CPU's cold times move with whatever else its machine does, so the other series have to bear them out.
  for (const std::string_view kind : {kWarm, kWall}) {
    const auto other = range_in(kind);
    if (is_cpu && row.ratio_range && other)
      row.ratio_range = {std::min(row.ratio_range->low, other->low),
                         std::max(row.ratio_range->high, other->high)};
  }
  if (const auto was_busy = is_cpu ? &Measurement::was_crowded : &Measurement::shared_gpu;
      (before.*was_busy)() || (after.*was_busy)()) {
    row.ratio_range.reset();
    row.changes.emplace_back(is_cpu ? "the machine was busy" : "the GPU was shared");
  }
  row.judge(comparison.device == nullptr ? 0 : comparison.device->floor_ns / 1000);
}

}  // namespace

void add_region_rows(const Run& base, const Run& next, std::vector<DiffRow>& rows) {
  const std::vector<Comparison> old_regions = compare_regions(base);
  const std::vector<Comparison> new_regions = compare_regions(next);
  for (const auto& pair : match(old_regions, new_regions)) {
    const Comparison* old_side = pair.first;
    const Comparison* new_side = pair.second;
    const Region& region = *(new_side != nullptr ? new_side : old_side)->region;
    std::map<std::string, std::pair<const Measurement*, const Measurement*>> providers;
    for (const Measurement* entry :
         old_side != nullptr ? old_side->measurements : decltype(old_side->measurements){})
      providers[entry->provider].first = entry;
    for (const Measurement* entry :
         new_side != nullptr ? new_side->measurements : decltype(new_side->measurements){})
      providers[entry->provider].second = entry;
    for (const auto& [provider, sides] : providers) {
      const auto [before, after] = sides;
      DiffRow& row = rows.emplace_back(DiffRow{.kind = "region",
                                               .item = region.id,
                                               .provider = provider,
                                               .calls = static_cast<double>(region.calls)});
      if (new_side != nullptr) row.region = region.id;
      if (!region.source.empty()) row.source = place_of(region);
      if (before != nullptr) row.base_us = median_us(*before, kCold);
      if (after != nullptr) row.new_us = median_us(*after, kCold);
      if (before == nullptr || after == nullptr) {
        row.mark_unmatched(after != nullptr);
        continue;
      }
      const Region& old_region = *old_side->region;
      note_change(row, "id", old_region.id, region.id);
      note_change(row, "calls", std::to_string(old_region.calls), std::to_string(region.calls));
      if (old_region.ops != region.ops) row.changes.emplace_back("ops");
      if (!before->ok() || !after->ok()) {
        note_change(row, "status", before->status, after->status);
        row.verdict = after->ok()                                             ? "fixed"
                      : before->ok() && !after->status.starts_with("skipped") ? "failed"
                                                                              : "undecided";
      } else if (total_bytes(old_region.traffic) != total_bytes(region.traffic)) {
        note_change(row, "bytes", bytes_text(total_bytes(old_region.traffic).value_or(0)),
                    bytes_text(total_bytes(region.traffic).value_or(0)));
        row.verdict = "resized";
      } else {
        add_code_changes(base, *before, next, *after, row);
        judge_times(*before, *after, *new_side, row);
      }
    }
  }
}

}  // namespace fusescope
