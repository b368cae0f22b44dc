#pragma once

#include "core/findings/finding.h"
#include "core/timeline/timeline_queries.h"

// What a timeline has to say of a finding, a span and a stretch of time.
namespace fusescope {

// One sentence on why a device is idle.
[[nodiscard]] std::string_view cause_meaning(Cause cause);

// The longest gap of the finding's cause at its line, or the longest kernel of its costliest op. Empty if
// the steps whose events were kept show neither.
[[nodiscard]] std::optional<SpanId> evidence_of(const Timeline& timeline, const Finding& finding);

struct SpanFact {
  std::string topic;  // Such as "Launch", "Op", "Module" or "Source"
  std::string text;
  std::optional<SpanId> link;
};

struct SpanDetails {
  std::string title;
  std::vector<SpanFact> facts;
};

[[nodiscard]] SpanDetails details_of(const Timeline& timeline, const SpanId& id);

// "12.0 ms selected. GPU idle for 4.10 ms: sync 3.00 ms, launch 1.10 ms."
[[nodiscard]] std::string range_text(const Timeline& timeline, const TimeRange& range, std::size_t process);

// How far the timeline's times are from those of the untraced step, and what it leaves out.
[[nodiscard]] std::string timeline_caveat(const Run& run, const Timeline& timeline);

}  // namespace fusescope
