#pragma once

#include <array>
#include <span>

#include "core/timeline/timeline.h"

namespace fusescope {

struct TimeRange {
  double from_ns = 0;
  double to_ns = 0;

  [[nodiscard]] double ns() const { return to_ns - from_ns; }
  bool operator==(const TimeRange&) const = default;
};

// What is seen of a row: one span, or all those that start in one pixel.
struct RowPatch {
  double from_pixel = 0;
  double to_pixel = 0;
  std::size_t index = 0;  // Of several, the one that is at the middle of their time
  double cover = 1;       // The share of its pixels that spans fill
  bool is_single = true;
};

// At most two for each pixel, in a time that does not grow with the spans that share a pixel or lie outside.
[[nodiscard]] std::vector<RowPatch> visible_patches(const SpanRow& row, const TimeRange& range,
                                                    double pixels);

// The span at that time, or else the nearest within `reach_ns`.
[[nodiscard]] std::optional<std::size_t> span_near(const SpanRow& row, double time_ns, double reach_ns);

// One step's length, with the span in its middle.
[[nodiscard]] TimeRange step_around(const Timeline& timeline, const SpanId& id);

using CauseTimes = std::array<double, kCountOf<Cause>>;

// Of a lane of idle time.
[[nodiscard]] CauseTimes idle_within(const Timeline& timeline, const Lane& lane, const TimeRange& range);

struct SpanMatches {
  std::vector<bool> names;    // Whether each of the timeline's matches
  std::vector<SpanId> spans;  // In the order of their starts
  double total_ns = 0;
};

// Ignores case. An empty text matches nothing.
[[nodiscard]] SpanMatches search_spans(const Timeline& timeline, std::string_view text);

// These are empty for what no lane shows.
[[nodiscard]] std::optional<SpanId> span_of(const Timeline& timeline, std::size_t process, ScopeId scope);
[[nodiscard]] std::optional<SpanId> span_of(const Timeline& timeline, std::size_t process, const Work* work);

// The row of the ops view that a span of work counts in, or null.
[[nodiscard]] const OpTotal* op_total_of(const Timeline& timeline, const SpanId& work);
// The longest work of that row.
[[nodiscard]] std::optional<SpanId> longest_work_of(const Timeline& timeline, const RealStep& step,
                                                    const OpTotal& op);
// The same for each of several rows, in one pass.
[[nodiscard]] std::vector<std::optional<SpanId>> longest_work_of_each(const Timeline& timeline,
                                                                      const RealStep& step,
                                                                      std::span<const OpTotal> ops);

}  // namespace fusescope
