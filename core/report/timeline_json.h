#pragma once

#include <string>

#include "core/timeline/timeline.h"

namespace fusescope {

// The spans that findings and ops lead to.
struct TimelineLinks {
  std::vector<SpanId> evidence;
  std::vector<SpanId> work;
};

struct TimelineJson {
  std::string text;  // Safe inside a script element
  std::size_t spans = 0;
  std::size_t all_spans = 0;
};

// What resources/report/timeline.js draws: the spans that the page links to, and as many of the longest as
// fit. On a device's lanes the rest are merged into bars, since a hole there would read as idle time.
[[nodiscard]] TimelineJson timeline_json(const Timeline& timeline, const TimelineLinks& links,
                                         std::size_t most_bytes);

}  // namespace fusescope
