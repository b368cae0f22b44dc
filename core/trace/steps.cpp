#include "core/trace/steps.h"

#include <algorithm>
#include <limits>
#include <set>

namespace fusescope {
namespace {

constexpr std::int64_t kEarliestNs = std::numeric_limits<std::int64_t>::min();

std::vector<StepSpan> marked_steps(const Join& join) {
  constexpr std::int64_t kLongestSeamNs = 1'000'000;
  std::vector<StepSpan> steps;
  join.index().each(ScopeKind::kStep, [&](ScopeId id) {
    const Scope& mark = join.index().scope(id);
    if (mark.thread != join.main_thread() || join.index().parent(id) != kNoScope ||
        mark.end_ns <= mark.start_ns)
      return;
    if (!steps.empty() && mark.start_ns - steps.back().to_ns < kLongestSeamNs)
      steps.back().to_ns = mark.start_ns;
    steps.push_back({mark.start_ns, mark.end_ns});
  });
  // The profiler opens one more mark just before it stops.
  if (steps.size() > 1 && !join.work().empty() &&
      join.issued_within(steps.back().from_ns, steps.back().to_ns).empty())
    steps.pop_back();
  return steps;
}

// Up to the last op or launch, since the wait that follows is the profiler's own.
std::vector<StepSpan> one_step(const Join& join) {
  std::optional<StepSpan> step;
  const auto cover = [&](std::int64_t from_ns, std::int64_t to_ns) {
    step = step ? StepSpan{std::min(step->from_ns, from_ns), std::max(step->to_ns, to_ns)}
                : StepSpan{from_ns, to_ns};
  };
  for (const Work& work : join.work()) {
    if (work.issued_ns != kEarliestNs && work.end_ns > work.start_ns)
      cover(work.issued_ns, work.issued_ns + 1);
  }
  if (!step) return {};
  const ScopeIndex& index = join.index();
  const auto cover_scope = [&](ScopeId id) { cover(index.scope(id).start_ns, index.scope(id).end_ns); };
  index.each(ScopeKind::kOp, cover_scope);
  index.each(ScopeKind::kAnnotation, [&](ScopeId id) {
    if (index.role(id) == Role::kLoader) cover_scope(id);
  });
  return {*step};
}

// Drops the labels that no event has any more. In place, since an import is at the peak of its memory here.
template <typename Event, typename Name>
void keep_used_labels(std::deque<Event>& events, std::vector<Name>& labels) {
  constexpr std::uint32_t kUnused = std::numeric_limits<std::uint32_t>::max();
  std::vector<std::uint32_t> numbers(labels.size(), kUnused);
  std::uint32_t used = 0;
  for (Event& event : events) {
    if (numbers[event.label] == kUnused) numbers[event.label] = used++;
    event.label = numbers[event.label];
  }
  for (std::size_t place = 0; place < labels.size(); ++place) {
    while (numbers[place] != kUnused && numbers[place] != place) {
      std::swap(labels[place], labels[numbers[place]]);
      std::swap(numbers[place], numbers[numbers[place]]);
    }
  }
  labels.resize(used);
  // Shrinking copies what is kept.
  if (used < numbers.size() / 4) labels.shrink_to_fit();
}

}  // namespace

std::vector<StepSpan> steps_of(const Join& join) {
  std::vector<StepSpan> steps = marked_steps(join);
  const auto has_known_launch = [](const Work& work) { return work.call != kNoScope || work.op != kNoScope; };
  // Without the host's calls, kernels that start after the last mark are taken to be that step's.
  if (!steps.empty() && !join.work().empty() && std::ranges::none_of(join.work(), has_known_launch))
    steps.back().to_ns = std::max(steps.back().to_ns, join.work().back().issued_ns + 1);
  if (steps.empty()) steps = one_step(join);
  // A mark is the host's time, and the host may run several steps ahead of the device.
  std::int64_t device_ns = kEarliestNs;
  auto work = join.work().begin();
  const auto finished_by = [&](std::int64_t host_ns) {
    for (; work != join.work().end() && work->issued_ns < host_ns; ++work)
      device_ns = std::max(device_ns, work->end_ns);
    return std::max(device_ns, host_ns);
  };
  for (StepSpan& step : steps) {
    std::int64_t start_ns = finished_by(step.from_ns);
    // A first launch that starts late was queued behind work from before the trace.
    if (work == join.work().begin() && work != join.work().end() && work->call != kNoScope &&
        work->issued_ns < step.to_ns)
      start_ns += std::max<std::int64_t>(0, work->start_ns - join.index().scope(work->call).end_ns);
    step.duration_ns = static_cast<double>(finished_by(step.to_ns) - start_ns);
  }
  return steps;
}

std::size_t keep_some_steps(Trace& trace, const std::vector<StepSpan>& steps, std::size_t most_events) {
  if (steps.empty()) {
    trace = {trace.name, trace.rank};
    return 0;
  }
  std::size_t kept = steps.size();
  if (trace.scopes.size() + trace.launches.size() > most_events) {
    const double share =
        static_cast<double>(most_events) / static_cast<double>(trace.scopes.size() + trace.launches.size());
    const double fitting = share * static_cast<double>(steps.size());
    kept = static_cast<std::size_t>(fitting);
    const std::size_t first = (steps.size() - kept) / 2;
    const std::int64_t from_ns = steps[first].from_ns;
    const std::int64_t to_ns =
        kept > 0 ? steps[first + kept - 1].to_ns
                 : from_ns +
                       static_cast<std::int64_t>(fitting * static_cast<double>(steps[first].to_ns - from_ns));
    std::erase_if(trace.scopes,
                  [&](const Scope& scope) { return scope.end_ns <= from_ns || scope.start_ns >= to_ns; });
    std::set<std::int64_t> calls;
    for (const Scope& scope : trace.scopes) {
      if (trace.labels[scope.label].kind == ScopeKind::kApi) calls.insert(scope.correlation);
    }
    std::erase_if(trace.launches, [&](const Launch& launch) {
      return calls.empty() ? launch.start_ns < from_ns || launch.start_ns >= to_ns
                           : !calls.contains(launch.correlation);
    });
  }
  keep_used_labels(trace.scopes, trace.labels);
  keep_used_labels(trace.launches, trace.launch_labels);
  return kept;
}

}  // namespace fusescope
