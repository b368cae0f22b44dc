#include "core/record/tracing.h"

#include <thread>

#include "core/model/error.h"
#include "core/record/capture.h"
#include "core/record/machine.h"
#include "core/store/writer.h"

namespace fusescope {

void trace_script(RecordOptions options, const RecordObserver& observer) {
  if (options.command.empty())
    throw InputError("Name a script to trace, as in `fusescope trace train.py`. See --help.");
  check_run_destination(options.output, options.replace);
  options.real_step = RealStepTracing::kAlone;
  options.whole_step = false;
  const Workspace workspace(options.package, tidying_after_writer(options.output));
  Capture capture(options, workspace, observer);
  for (capture.poll(); !capture.finished(); capture.poll()) {
    if (observer.wants_stop()) {
      capture.interrupt();
      break;
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
  }
  if (!capture.has_real_step()) {
    if (!capture.finished()) throw MeasureError("Stopped before a step was traced, so nothing was recorded.");
    throw MeasureError(capture.interpreter() ? "No step could be traced. The reason is above."
                                             : "The command made no step that fusescope can see. A step ends "
                                               "with an optimizer's step, or when an nn.Module or a "
                                               "compiled function is called again.");
  }
  Run run{.facts = recording_facts(options.command)};
  run.append(capture.take_news());
  run.facts.push_back({"run", "status", "complete"});
  const RunWriter writer(options.output, options.replace, run);
}

}  // namespace fusescope
