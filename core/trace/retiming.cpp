#include "core/trace/retiming.h"

#include <algorithm>

#include "core/trace/steps.h"

namespace fusescope {
namespace {

// Linear between moments that are known on both clocks.
class ClockMap {
 public:
  // Leaves out a moment that would make time run backwards.
  void add(std::int64_t from_ns, std::int64_t to_ns) {
    const auto after = moments_.lower_bound(from_ns);
    if (after != moments_.end() && after->second < to_ns) return;
    if (after == moments_.begin() || std::prev(after)->second <= to_ns)
      moments_.emplace_hint(after, from_ns, to_ns);
  }

  void add(const Scope& from, const Scope& to) {
    add(from.start_ns, to.start_ns);
    add(from.end_ns, to.end_ns);
  }

  [[nodiscard]] bool is_empty() const { return moments_.empty(); }

  [[nodiscard]] std::int64_t operator()(std::int64_t ns) const {
    const auto after = moments_.upper_bound(ns);
    const auto before = after == moments_.begin() ? after : std::prev(after);
    if (before == after || after == moments_.end()) return before->second + (ns - before->first);
    const double share =
        static_cast<double>(ns - before->first) / static_cast<double>(after->first - before->first);
    return before->second +
           static_cast<std::int64_t>(share * static_cast<double>(after->second - before->second));
  }

 private:
  std::map<std::int64_t, std::int64_t> moments_;
};

struct Pass {
  explicit Pass(Trace& trace) : join(trace), steps(steps_of(join)) {}

  [[nodiscard]] std::span<const Work> work() const {
    return join.issued_within(steps.front().from_ns, steps.back().to_ns);
  }

  // Those of each name are in the order of their times.
  [[nodiscard]] std::map<std::string, std::vector<Scope>> by_name(ScopeKind kind) const {
    std::map<std::string, std::vector<Scope>> scopes;
    join.index().each(kind, steps.front().from_ns, steps.back().to_ns, [&](ScopeId id) {
      scopes[join.index().label(id).name].push_back(join.index().scope(id));
    });
    for (auto& [name, own] : scopes) std::ranges::stable_sort(own, {}, &Scope::start_ns);
    return scopes;
  }

  Join join;
  std::vector<StepSpan> steps;
};

// The Nth of a name in one pass is the Nth in the other. Watching can change what is called, so a name whose
// counts differ has no match.
void add_matching_scopes(const Pass& detail, const Pass& timeline, ScopeKind kind, ClockMap& clock) {
  auto others = timeline.by_name(kind);
  std::multimap<std::int64_t, std::pair<Scope, Scope>> by_start;
  for (const auto& [name, own] : detail.by_name(kind)) {
    for (std::size_t nth = 0; own.size() == others[name].size() && nth < own.size(); ++nth)
      by_start.emplace(own[nth].start_ns, std::pair(own[nth], others[name][nth]));
  }
  for (const auto& [start_ns, match] : by_start) clock.add(match.first, match.second);
}

}  // namespace

std::optional<Trace> retimed(Trace& detail, Trace& timeline) {
  const Pass from(detail);
  const Pass to(timeline);
  if (from.join.is_on_cpu() || to.join.is_on_cpu() || from.steps.empty() ||
      from.steps.size() != to.steps.size())
    return std::nullopt;
  const auto are_alike = [&](const Work& left, const Work& right) {
    const Kernel first = from.join.kernel_of(left);
    const Kernel second = to.join.kernel_of(right);
    return first.name == second.name && first.grid == second.grid;
  };
  if (!std::ranges::equal(from.work(), to.work(), are_alike)) return std::nullopt;

  ClockMap clock;
  std::map<std::uint32_t, std::uint32_t> threads{{to.join.main_thread(), from.join.main_thread()}};
  std::map<std::int64_t, std::int64_t> ops_by_call;
  for (std::size_t place = 0; place < from.work().size(); ++place) {
    const Work& left = from.work()[place];
    const Work& right = to.work()[place];
    if (left.call == kNoScope || right.call == kNoScope) continue;
    clock.add(from.join.index().scope(left.call), to.join.index().scope(right.call));
    threads.try_emplace(to.join.index().scope(right.call).thread, from.join.index().scope(left.call).thread);
    ops_by_call[right.launch->correlation] = left.launch->op_correlation;
  }
  for (const ScopeKind kind : {ScopeKind::kStep, ScopeKind::kPhase, ScopeKind::kApi})
    add_matching_scopes(from, to, kind, clock);
  if (clock.is_empty()) return std::nullopt;

  Trace joined{detail.name, detail.rank, detail.labels, timeline.launch_labels, {}, timeline.launches};
  joined.labels.insert(joined.labels.end(), timeline.labels.begin(), timeline.labels.end());
  for (Launch& launch : joined.launches) launch.op_correlation = ops_by_call[launch.correlation];
  const auto is_timelines = [](ScopeKind kind) {
    return kind == ScopeKind::kApi || kind == ScopeKind::kStep || kind == ScopeKind::kPhase;
  };
  std::uint32_t unused_thread = 0;
  for (Scope scope : detail.scopes) {
    unused_thread = std::max(unused_thread, scope.thread + 1);
    if (is_timelines(detail.labels[scope.label].kind) || scope.end_ns <= from.steps.front().from_ns) continue;
    scope.start_ns = clock(scope.start_ns);
    scope.end_ns = clock(scope.end_ns);
    joined.scopes.push_back(scope);
  }
  for (Scope scope : timeline.scopes) {
    if (!is_timelines(timeline.labels[scope.label].kind)) continue;
    scope.label += detail.labels.size();
    scope.thread = threads.try_emplace(scope.thread, unused_thread + scope.thread).first->second;
    joined.scopes.push_back(scope);
  }
  return joined;
}

}  // namespace fusescope
