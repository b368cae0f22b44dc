#include "core/pages/colors.h"
#include "core/pages/pages.h"
#include "core/views/evidence.h"

namespace fusescope::page {

Block step_page(const Results& results, const Wishes& /*wishes*/) {
  const auto timeline = std::make_shared<const Timeline>(timeline_of(*results.run));
  if (timeline->lanes.empty())
    return hint("step", "This run has no timeline. Each of these makes one:",
                {"trace SCRIPT.py", "import TRACE.json"});
  std::set<Cause> causes;
  for (const auto& process : timeline->processes) {
    for (const IdleGap& gap : process->gaps) causes.insert(gap.host.cause);
  }
  const auto draw = [causes](double width) {
    Drawing drawing{"Causes of idle time", width};
    Legend legend(drawing);
    legend.add("Idle for:", 0);
    for (const Cause cause : causes) {
      legend.add_color(std::string(name_of(cause)), cause_color(cause), std::string(cause_meaning(cause)));
      drawing.boxes.back().opacity = 1;  // As the gaps are
    }
    return drawing;
  };
  return {"timeline",
          Lanes{timeline, {sized(0, picture("causes", draw))}, timeline_caveat(*results.run, *timeline)}, 1};
}

}  // namespace fusescope::page
