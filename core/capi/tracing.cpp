#include "core/capi/functions.h"
#include "core/import/live_step.h"
#include "core/launch/machine.h"
#include "core/ops/peaks.h"
#include "core/regions/measure/core_wait.h"
#include "core/regions/measure/devices.h"
#include "core/regions/measure/gpu_wait.h"
#include "core/store/writer.h"
#include "core/system/free_memory.h"
#include "core/trace/steadiness.h"
#include "core/trace/step_profile.h"

namespace fusescope {
namespace {

Json steady_steps_in(const Json& request) {
  std::vector<WatchedStep> steps;
  for (const Json& step : request.at("steps"))
    steps.push_back({step.at("ns"), step.at("compiled"), step.at("profiled"), step.at("workers"),
                     step.at("ready_batches")});
  const auto start_ns = request.at("start_ns").get<std::optional<double>>();
  const std::optional<SteadySteps> steady = request.at("is_over")
                                                ? best_steps(steps, start_ns.has_value())
                                                : steady_steps(steps, request.at("most_compiles"), start_ns);
  if (!steady) return nullptr;
  return {{"first", steady->first},
          {"count", steady->count},
          {"period", steady->period},
          {"doubt", steady->doubt},
          {"keeps_compiling", steady->keeps_compiling},
          {"lives_on_prefetch", steady->lives_on_prefetch}};
}

CoreWait& watched_cores() {
  static CoreWait watch;
  return watch;
}

Json watch_cores(const Json& /*request*/) {
  watched_cores() = {};
  return nullptr;
}

// Long enough to meet a neighbour that leaves the GPU idle for most of its own step.
Json gpu_wait_share(const Json& request) {
  constexpr int kProbes = 12;
  GpuWait wait(find_timed_device(request.at("device")));
  for (int probe = 1; probe < kProbes; ++probe) wait.probe();
  return wait.share();
}

Json save_real_step(const Json& request) {
  // A script that has run out of memory may have no step to its name.
  Run run = request.contains("known") ? live_step_run(request) : Run();
  read_if_present(request, "memories", run.memories);
  if (!request.value("keeps_events", true)) run.traces.clear();
  // A script that goes on writes the whole run itself.
  if (request.contains("command")) run.append({.facts = recording_facts(request.at("command"))});
  run.append(request.value("more", Json::object()));
  const RunWriter writer(request.at("output").get<std::string>(), request.value("replace", false), run);
  return nullptr;
}

}  // namespace

Functions tracing_functions() {
  return {
      {"steady_steps", steady_steps_in},
      {"watch_cores", watch_cores},
      {"core_wait_share",
       [](const Json& request) -> Json { return watched_cores().share(request.at("paused_s")); }},
      {"free_host_bytes", [](const Json&) -> Json { return free_host_bytes(); }},
      {"gpu_wait_share", gpu_wait_share},
      {"save_real_step", save_real_step},
      {"check_run_destination",
       [](const Json& request) -> Json {
         check_run_destination(request.at("path").get<std::string>(), request.at("replace"));
         return nullptr;
       }},
      {"captured_profiles",
       [](const Json& request) -> Json { return captured_profiles(profiled_step(request.at("detail"))); }},
      {"step_profile",
       [](const Json& request) -> Json {
         return step_profile(live_step_run(request), request.at("provider"));
       }},
      {"nominal_peaks", [](const Json& request) -> Json {
         return nominal_peaks(request.at("device_name").get<std::string>());
       }}};
}

}  // namespace fusescope
