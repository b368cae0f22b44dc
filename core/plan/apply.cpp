#include "core/plan/apply.h"

#include <thread>

#include "core/model/error.h"
#include "core/record/capture.h"

namespace fusescope {

void apply_plan(const RecordOptions& options) {
  become_script({.command = options.command,
                 .python = options.python,
                 .agent_settings = json_text({{"plan", std::filesystem::absolute(*options.plan).string()}})},
                options.package);
}

Run verify_plan(const RecordOptions& options, const RecordObserver& observer) {
  const Workspace workspace(options.package);
  Capture capture(options, workspace, observer);
  while (!capture.finished()) {
    if (observer.wants_stop()) throw MeasureError("Stopped, so nothing was verified.");
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
    capture.poll();
    if (capture.wants_device()) capture.grant_device();
  }
  if (capture.run().kernel_profiles.empty())
    throw MeasureError("The command made no model call that could be replayed, so nothing was verified.");
  return capture.run();
}

}  // namespace fusescope
