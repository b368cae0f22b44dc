#include "core/timeline/timeline_queries.h"

#include <algorithm>
#include <cmath>
#include <unordered_map>

#include "core/model/strings.h"
#include "core/ops/cost.h"
#include "core/timeline/timeline_lanes.h"

namespace fusescope {
namespace {

double span_start(const Span& span) { return static_cast<double>(span.from_ns); }
double span_end(const Span& span) { return static_cast<double>(span.to_ns); }

std::optional<SpanId> find_span(const Timeline& timeline, std::size_t process, LaneKind kind,
                                std::int64_t start_ns, std::ptrdiff_t item) {
  const std::int64_t from_ns = start_ns - timeline.processes[process]->zero_ns;
  for (std::size_t lane = 0; lane < timeline.lanes.size(); ++lane) {
    const Lane& own = timeline.lanes[lane];
    for (std::size_t row = 0; own.process == process && own.kind == kind && row < own.rows.size(); ++row) {
      for (const Span& span : std::ranges::equal_range(own.rows[row], from_ns, {}, &Span::from_ns)) {
        if (span.item == item)
          return SpanId{lane, row, static_cast<std::size_t>(&span - own.rows[row].data())};
      }
    }
  }
  return std::nullopt;
}

// All of a piece of work that decides which row of the ops view it counts in.
class WorkOrigin {
 public:
  WorkOrigin(const TimelineProcess& process, const Work& work)
      : index_(process.join.index()), place_(process.join.place_of(work)) {
    const auto part =
        std::ranges::upper_bound(process.phases, work.issued_ns, {}, &PhaseTimeline::Part::to_ns);
    if (part != process.phases.end()) phase_ = part->phase;
  }

  [[nodiscard]] bool counts_in(const OpTotal& op) const {
    if (op.phase != phase_ || op.source != line_of(index_, place_.frame)) return false;
    if (place_.module != kNoScope && op.module != index_.label(place_.module).name) return false;
    if (place_.op == kNoScope || op.op == kCudaGraphOp || op.op == kCompilingOp) return true;
    const Label& label = index_.label(place_.op);
    return op.op == label.name && (!op.shapes || op.shapes == cost_of(label).shapes);
  }

 private:
  const ScopeIndex& index_;
  Place place_;
  Phase phase_ = Phase::kOther;
};

bool launches_kernel(const OpTotal& op, const SpanName& name) {
  return std::ranges::any_of(op.kernels, [&](const KernelShare& kernel) { return kernel.name == name.full; });
}

}  // namespace

std::vector<RowPatch> visible_patches(const SpanRow& row, const TimeRange& range, double pixels) {
  std::vector<RowPatch> patches;
  const double pixel_ns = range.ns() / pixels;
  if (!(pixel_ns > 0)) return patches;
  const auto pixel_of = [&](double ns) { return (ns - range.from_ns) / pixel_ns; };
  const auto is_wide = [&](const Span& span) { return static_cast<double>(span.ns()) >= pixel_ns; };
  for (auto first = std::ranges::lower_bound(row, range.from_ns, {}, span_end);
       first != row.end() && span_start(*first) <= range.to_ns;) {
    if (is_wide(*first)) {
      patches.push_back({pixel_of(span_start(*first)), pixel_of(span_end(*first)),
                         static_cast<std::size_t>(first - row.begin())});
      ++first;
      continue;
    }
    const double pixel = std::floor(pixel_of(span_start(*first)));
    auto last = std::ranges::lower_bound(first + 1, row.end(), range.from_ns + (pixel + 1) * pixel_ns, {},
                                         span_start) -
                1;
    if (is_wide(*last)) --last;
    const std::int64_t covered_ns = last->covered_ns + last->ns() - first->covered_ns;
    const auto middle =
        std::ranges::upper_bound(first, last + 1, first->covered_ns + covered_ns / 2, {}, &Span::covered_ns) -
        1;
    patches.push_back({pixel, pixel + 1, static_cast<std::size_t>(middle - row.begin()),
                       std::min(1.0, static_cast<double>(covered_ns) / pixel_ns), first == last});
    first = last + 1;
  }
  return patches;
}

std::optional<std::size_t> span_near(const SpanRow& row, double time_ns, double reach_ns) {
  const auto distance_ns = [&](const Span& span) {
    return std::max({0.0, span_start(span) - time_ns, time_ns - span_end(span)});
  };
  auto nearest = std::ranges::lower_bound(row, time_ns, {}, span_end);
  if (nearest != row.begin() && (nearest == row.end() || distance_ns(*(nearest - 1)) < distance_ns(*nearest)))
    --nearest;
  if (nearest == row.end() || distance_ns(*nearest) > reach_ns) return std::nullopt;
  return nearest - row.begin();
}

TimeRange step_around(const Timeline& timeline, const SpanId& id) {
  const Span& span = timeline.at(id);
  const double margin_ns =
      std::max(0.0, timeline.process_of(id).steps.back().duration_ns - static_cast<double>(span.ns())) / 2;
  return {span_start(span) - margin_ns, span_end(span) + margin_ns};
}

CauseTimes idle_within(const Timeline& timeline, const Lane& lane, const TimeRange& range) {
  CauseTimes times_ns{};
  const SpanRow& row = lane.rows.front();
  for (auto span = std::ranges::lower_bound(row, range.from_ns, {}, span_end);
       span != row.end() && span_start(*span) < range.to_ns; ++span) {
    times_ns.at(static_cast<std::size_t>(timeline.names[span->name].cause)) +=
        std::min(span_end(*span), range.to_ns) - std::max(span_start(*span), range.from_ns);
  }
  return times_ns;
}

SpanMatches search_spans(const Timeline& timeline, std::string_view text) {
  SpanMatches matches;
  const std::string wanted = lower_case(text);
  if (wanted.empty()) return matches;
  for (const SpanName& name : timeline.names)
    matches.names.push_back(contains(lower_case(name.full), wanted) ||
                            contains(lower_case(name.text), wanted));
  std::vector<std::pair<std::int64_t, SpanId>> found;
  for (std::size_t lane = 0; lane < timeline.lanes.size(); ++lane) {
    for (std::size_t row = 0; row < timeline.lanes[lane].rows.size(); ++row) {
      const SpanRow& spans = timeline.lanes[lane].rows[row];
      for (std::size_t index = 0; index < spans.size(); ++index) {
        if (!matches.names[spans[index].name]) continue;
        found.emplace_back(spans[index].from_ns, SpanId{lane, row, index});
        matches.total_ns += static_cast<double>(spans[index].ns());
      }
    }
  }
  std::ranges::stable_sort(found, {}, [](const auto& entry) { return entry.first; });
  for (const auto& [from_ns, id] : found) matches.spans.push_back(id);
  return matches;
}

std::optional<SpanId> span_of(const Timeline& timeline, std::size_t process, ScopeId scope) {
  if (scope == kNoScope) return std::nullopt;
  const ScopeIndex& index = timeline.processes[process]->join.index();
  const std::optional<LaneKind> kind = lane_kind_of(index.label(scope));
  return kind ? find_span(timeline, process, *kind, index.scope(scope).start_ns, scope) : std::nullopt;
}

std::optional<SpanId> span_of(const Timeline& timeline, std::size_t process, const Work* work) {
  if (work == nullptr) return std::nullopt;
  return find_span(timeline, process, LaneKind::kWork, work->start_ns,
                   work - timeline.processes[process]->join.work().data());
}

const OpTotal* op_total_of(const Timeline& timeline, const SpanId& work) {
  const TimelineProcess& process = timeline.process_of(work);
  const RealStep* step = process.step_on(timeline.lanes[work.lane].device);
  if (step == nullptr) return nullptr;
  const WorkOrigin origin(process, process.join.work()[timeline.at(work).item]);
  const auto found = std::ranges::find_if(step->ops, [&](const OpTotal& op) {
    return launches_kernel(op, timeline.name_of(work)) && origin.counts_in(op);
  });
  return found == step->ops.end() ? nullptr : &*found;
}

std::optional<SpanId> longest_work_of(const Timeline& timeline, const RealStep& step, const OpTotal& op) {
  return longest_work_of_each(timeline, step, {&op, 1}).front();
}

std::vector<std::optional<SpanId>> longest_work_of_each(const Timeline& timeline, const RealStep& step,
                                                        std::span<const OpTotal> ops) {
  std::unordered_map<std::string_view, std::vector<std::size_t>> launchers;
  for (std::size_t op = 0; op < ops.size(); ++op) {
    for (const KernelShare& kernel : ops[op].kernels) launchers[kernel.name].push_back(op);
  }
  std::vector<std::optional<SpanId>> longest(ops.size());
  for (std::size_t lane = 0; lane < timeline.lanes.size(); ++lane) {
    const Lane& own = timeline.lanes[lane];
    const TimelineProcess& process = *timeline.processes[own.process];
    if (own.kind != LaneKind::kWork || process.step_on(own.device) != &step) continue;
    for (std::size_t row = 0; row < own.rows.size(); ++row) {
      for (std::size_t index = 0; index < own.rows[row].size(); ++index) {
        const Span& span = own.rows[row][index];
        const auto found = launchers.find(timeline.names[span.name].full);
        if (found == launchers.end()) continue;
        const WorkOrigin origin(process, process.join.work()[span.item]);
        for (const std::size_t op : found->second) {
          if ((!longest[op] || span.ns() > timeline.at(*longest[op]).ns()) && origin.counts_in(ops[op]))
            longest[op] = {lane, row, index};
        }
      }
    }
  }
  return longest;
}

}  // namespace fusescope
