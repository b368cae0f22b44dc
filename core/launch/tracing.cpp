#include "core/launch/tracing.h"

#include <fmt/core.h>

#include <thread>

#include "core/launch/machine.h"
#include "core/model/error.h"
#include "core/store/writer.h"

namespace fusescope {

AgentTask TracingTask::for_agent() const {
  return {{{"task", trial.is_null() ? "trace" : "trial"},
           {"steps", steps},
           {"plan", plan},
           {"eager", is_eager},
           {"waits_for_turn", waits_for_turn},
           {"times_graphs", times_graphs},
           {"script_steps", script_steps},
           {"trial", trial}},
          is_shown};
}

bool TracedStart::follow(const std::function<bool()>& wants_stop) {
  for (script.poll(); !script.finished(); script.poll()) {
    if (wants_stop()) {
      script.interrupt();
      return false;
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
  }
  return true;
}

void fail_for_script(const std::string& failure) {
  throw MeasureError(
      fmt::format("The command failed with {}, so nothing was recorded. Its own message is above; check that "
                  "it runs without "
                  "fusescope.",
                  failure));
}

void trace_script(const ScriptOptions& options, int most_steps, const std::filesystem::path& output,
                  bool replace, const RecordObserver& observer) {
  if (options.command.empty())
    throw InputError("Name a script to trace, as in `fusescope trace train.py`. See --help.");
  check_run_destination(output, replace);
  TracedStart start(options, {.steps = most_steps}, observer, tidying_after_writer(output));
  const bool has_ended = start.follow(observer.wants_stop);
  Run run{.facts = recording_facts(options.command)};
  run.append(start.script.take_news());
  const std::optional<std::string>& failure = start.script.failure();
  if (run.real_steps.empty()) {
    if (failure) fail_for_script(*failure);
    if (!has_ended) throw MeasureError("Stopped before a step was traced, so nothing was recorded.");
    throw MeasureError(
        start.script.interpreter()
            ? "No step could be traced. The reason is above."
            : "The command made no step that fusescope can see. A step ends with an optimizer's "
              "step, or when an nn.Module or a compiled function is called again.");
  }
  if (failure) {
    run.problems.push_back(
        warning("script failed",
                fmt::format("The command failed with {} before its real step was traced in full. Its own "
                            "message is above.",
                            *failure)));
    observer.on_notice(run.problems.back().message);
  }
  run.facts.push_back({"run", "status", "complete"});
  const RunWriter writer(output, replace, run);
}

}  // namespace fusescope
