#include "core/timeline/timeline.h"

#include <fmt/core.h>

#include <algorithm>

#include "core/timeline/timeline_lanes.h"

namespace fusescope {
namespace {

// A damaged file can hold any times, and differences of them must not overflow.
bool is_possible(std::int64_t from_ns, std::int64_t to_ns) {
  constexpr std::int64_t kLatestNs = std::int64_t{1} << 61;
  return -kLatestNs < from_ns && from_ns <= to_ns && to_ns < kLatestNs;
}

Trace possible_events(Trace trace) {
  std::erase_if(trace.scopes, [](const Scope& scope) { return !is_possible(scope.start_ns, scope.end_ns); });
  std::erase_if(trace.launches, [](const Launch& launch) {
    return !is_possible(launch.start_ns, launch.start_ns) || !is_possible(0, launch.duration_ns.value_or(0));
  });
  return trace;
}

struct TracedTime {
  std::int64_t from_ns = 0;
  std::int64_t to_ns = 0;
};

// The steps, and the device's work that they launch. Frames may begin long before.
TracedTime traced_time(const TimelineProcess& process) {
  TracedTime time{process.steps.front().from_ns, process.steps.back().to_ns};
  for (const Work& work : process.join.issued_within(time.from_ns, time.to_ns))
    time.to_ns = std::max(time.to_ns, work.end_ns);
  return time;
}

// Ranks that ran at one time keep their offsets. Any other trace starts at 0.
void set_clocks(Timeline& timeline) {
  std::vector<TracedTime> times;
  times.reserve(timeline.processes.size());
  for (const auto& process : timeline.processes) times.push_back(traced_time(*process));
  const auto is_simultaneous = [first = times.front()](const TracedTime& time) {
    return time.from_ns <= first.to_ns && first.from_ns <= time.to_ns;
  };
  std::int64_t zero_ns = times.front().from_ns;
  for (const TracedTime& time : times) {
    if (is_simultaneous(time)) zero_ns = std::min(zero_ns, time.from_ns);
  }
  for (std::size_t index = 0; index < times.size(); ++index) {
    TimelineProcess& process = *timeline.processes[index];
    timeline.is_on_one_clock &= is_simultaneous(times[index]);
    process.zero_ns = is_simultaneous(times[index]) ? zero_ns : times[index].from_ns;
    timeline.length_ns = std::max(timeline.length_ns, times[index].to_ns - process.zero_ns);
  }
}

void name_processes(Timeline& timeline) {
  std::set<std::int64_t> ranks;
  for (const auto& process : timeline.processes) {
    if (process->trace.rank) ranks.insert(*process->trace.rank);
  }
  const bool is_one_job = ranks.size() == timeline.processes.size();
  if (is_one_job) std::ranges::sort(timeline.processes, {}, [](const auto& own) { return own->trace.rank; });
  for (const auto& process : timeline.processes) {
    if (timeline.processes.size() > 1)
      process->title = is_one_job ? fmt::format("rank {}", *process->trace.rank) : process->trace.name;
  }
}

}  // namespace

const RealStep* TimelineProcess::step_on(std::string_view device) const {
  const auto found = std::ranges::find(real_steps, device, &RealStep::device);
  return found == real_steps.end() ? nullptr : *found;
}

Timeline timeline_of(const Run& run) {
  Timeline timeline;
  for (const Trace& trace : run.traces) {
    auto process = std::make_unique<TimelineProcess>(possible_events(trace));
    process->steps = steps_of(process->join);
    for (const RealStep& step : run.real_steps) {
      if (step.name == trace.name || step.name == trace.name + ", " + step.device)
        process->real_steps.push_back(&step);
    }
    if (!process->steps.empty()) timeline.processes.push_back(std::move(process));
  }
  if (timeline.processes.empty()) return timeline;
  name_processes(timeline);
  set_clocks(timeline);
  for (std::size_t process = 0; process < timeline.processes.size(); ++process) add_lanes(timeline, process);
  std::ranges::stable_sort(timeline.lanes, {}, [](const Lane& lane) { return lane.kind > LaneKind::kWork; });
  return timeline;
}

}  // namespace fusescope
