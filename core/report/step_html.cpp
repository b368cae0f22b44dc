#include "core/pages/colors.h"
#include "core/pages/timeline_style.h"
#include "core/report/markup.h"
#include "core/report/sections.h"
#include "core/report/timeline_json.h"
#include "core/views/evidence.h"
#include "embedded/step_mustache.h"

namespace fusescope {

std::string step_html(const ReportPage& page) {
  if (page.timeline.lanes.empty()) return "";
  List causes;
  for (const Cause cause : causes_in(page.timeline)) {
    causes.emplace_back(Object{{"name", std::string(name_of(cause))},
                               {"color", std::string(cause_color(cause))},
                               {"meaning", std::string(cause_meaning(cause))}});
  }
  const TimelineJson json = timeline_json(page, room::kTimelineBytes);
  return render(embedded::kStepMustache,
                {{"causes", causes},
                 {"json", json.text},
                 {"caveat", unless_empty(timeline_caveat(page.run, page.timeline))},
                 {"left_out",
                  left_out_html(json.spans, json.all_spans,
                                "events, the shortest. A device's lanes show them merged into thin bars")}});
}

}  // namespace fusescope
