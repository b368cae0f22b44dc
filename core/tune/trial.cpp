#include "core/tune/trial.h"

#include <fmt/core.h>

#include <chrono>

#include "core/launch/tracing.h"
#include "core/stats/quantile.h"
#include "core/tune/switches.h"

namespace fusescope {
namespace {

TracingTask task_for(const TrialRequest& request, const Plan& plan) {
  return {.steps = request.values_only ? kCheckedSteps : kUnlimitedSteps,
          .plan = request.uses.empty() ? Json() : Json::parse(plan_json(plan)),
          .is_eager = request.eager,
          .is_shown = request.is_first,
          .trial = {{"checked_steps", kCheckedSteps},
                    {"obstacles_to", request.is_first ? all_names<Switch>() : std::vector<std::string>()},
                    {"without_chance", request.without_chance},
                    {"seeds", request.seeds},
                    {"nudge", request.nudge}}};
}

std::map<Switch, std::string> by_switch(const Json& by_name) {
  std::map<Switch, std::string> texts;
  for (const auto& item : by_name.items()) texts[Json(item.key()).get<Switch>()] = item.value();
  return texts;
}

void take_findings(const Json& found, bool is_timed, TrialResult& result) {
  const Json& steady = found.at("steady");
  if (is_timed) result.record.steps_ns = block_means(found.at("steps_ns"), steady.at("period"));
  result.record.compile_s = found.at("compile_s").get<double>();
  result.record.cached_graphs = found.at("cached_graphs");
  result.record.peak_bytes = found.at("peak_bytes").get<std::int64_t>();
  result.lives_on_prefetch = steady.at("lives_on_prefetch");
  result.shared_gpu = is_timed && found.at("gpu_wait_share").get<std::optional<double>>() > kMostWaitShare;
  result.values = found.at("values").get<Sketches>();
  result.model_draws = found.at("model_draws");
  result.loader_draws = found.at("loader_draws");
  found.at("seeds").get_to(result.seeds);
  result.code = by_switch(found.at("code"));
  result.asides = by_switch(found.at("asides"));
  result.obstacles = by_switch(found.at("obstacles"));
}

}  // namespace

std::string use_text(Switch which, const std::string& use) {
  return std::string(name_of(which)) + (use == "on" ? "" : ": " + use);
}

Plan plan_with(const Uses& uses, const Plan& choices) {
  Plan plan = uses.contains(Switch::kCompilers) ? choices : Plan{};
  plan.switches.clear();
  for (const auto& [which, use] : uses) plan.switches[which] = {use};
  return plan;
}

TrialResult run_trial(const TrialRequest& request, const Plan& plan, const ScriptOptions& options,
                      const RecordObserver& observer) {
  const auto began = std::chrono::steady_clock::now();
  const auto wall_s = [&] {
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - began).count();
  };
  TrialResult result;
  const auto end_as = [&](TrialEnd end, const std::string& reason) {
    result.end = end;
    result.record.status = Status::failed(reason);
    return true;
  };
  TracedStart start(options, task_for(request, plan), observer);
  WatchedScript& script = start.script;
  const bool has_ended = start.follow([&] {
    if (observer.wants_stop()) return end_as(TrialEnd::kStopped, "stopped by Ctrl-C");
    if (wall_s() > request.limit_s.value_or(INFINITY))
      return end_as(TrialEnd::kOutOfTime, "the budget ran out");
    return !script.is_compiling() && script.silent_s() > request.patience_s.value_or(INFINITY) &&
           end_as(TrialEnd::kHung, fmt::format("it made no progress for {:.0f} s", *request.patience_s));
  });
  if (has_ended && script.failure()) {
    end_as(TrialEnd::kFailed, "it failed with " + *script.failure());
  } else if (has_ended && script.message("trial").is_null()) {
    end_as(TrialEnd::kFailed, "it made no step that fusescope can see");
  }
  if (result.ok()) take_findings(script.message("trial").at("result"), !request.values_only, result);
  if (request.is_first) result.traced = script.take_news();
  for (const auto& [which, use] : request.uses) result.record.switches.push_back(use_text(which, use));
  result.record.wall_s = wall_s();
  return result;
}

}  // namespace fusescope
