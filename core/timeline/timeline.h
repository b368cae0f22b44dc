#pragma once

#include <memory>

#include "core/model/run.h"
#include "core/timeline/idle_gaps.h"

// The traced steps of all ranks, as lanes of spans. Times count from the first event.
namespace fusescope {

// kWork is a GPU's stream, or on the CPU the ops that compute. kCode is Python outside torch.
enum class LaneKind : std::uint8_t { kSteps, kPhases, kIdle, kWork, kCalls, kModules, kMarks, kOps, kCode };

// What equal spans share.
struct SpanName {
  std::string text;
  std::string full;  // What a search looks in: a kernel's whole name, or a frame's line too
  LaneKind kind = LaneKind::kOps;
  WorkKind work_kind = WorkKind::kOther;  // Each of these three holds for one kind of lane.
  Phase phase = Phase::kOther;
  Cause cause = Cause::kLaunch;
};

struct Span {
  std::int64_t from_ns = 0;
  std::int64_t to_ns = 0;
  std::int64_t covered_ns = 0;  // By the row's spans before it
  std::uint32_t name = 0;
  std::int32_t item = 0;  // By the kind of lane: a position in the gaps or in the join's work, or a scope

  [[nodiscard]] std::int64_t ns() const { return to_ns - from_ns; }
};

// In the order of time, and without overlap.
using SpanRow = std::vector<Span>;

struct Lane {
  LaneKind kind = LaneKind::kOps;
  std::string title;
  std::size_t process = 0;
  std::string device;         // Of idle time and work
  std::vector<SpanRow> rows;  // What lies inside a span is in the rows below it.
};

struct SpanId {
  std::size_t lane = 0;
  std::size_t row = 0;
  std::size_t index = 0;

  auto operator<=>(const SpanId&) const = default;  // NOLINT(modernize-use-nullptr): a false alarm
};

// One rank, or one imported file.
struct TimelineProcess {
  explicit TimelineProcess(Trace events) : trace(std::move(events)), join(trace) {}

  Trace trace;
  Join join;
  std::string title;                        // Empty if it is the only one
  std::int64_t zero_ns = 0;                 // The trace's time at the timeline's 0
  std::vector<const RealStep*> real_steps;  // One for each device
  std::vector<StepSpan> steps;              // These three are in the trace's time.
  std::vector<PhaseTimeline::Part> phases;
  std::vector<IdleGap> gaps;

  [[nodiscard]] const RealStep* step_on(std::string_view device) const;
};

// It points into its run.
struct Timeline {
  std::vector<std::unique_ptr<TimelineProcess>> processes;
  std::vector<SpanName> names;
  std::vector<Lane> lanes;  // The devices of all processes come first, so that ranks stand side by side.
  std::int64_t length_ns = 0;
  std::int64_t too_deep = 0;  // Spans that are left out, since their lane has no more rows
  bool is_on_one_clock = true;

  [[nodiscard]] const Span& at(const SpanId& id) const { return lanes[id.lane].rows[id.row][id.index]; }
  [[nodiscard]] const SpanName& name_of(const SpanId& id) const { return names[at(id).name]; }
  [[nodiscard]] const TimelineProcess& process_of(const SpanId& id) const {
    return *processes[lanes[id.lane].process];
  }
};

// Without lanes if the run has no traces.
[[nodiscard]] Timeline timeline_of(const Run& run);

}  // namespace fusescope
