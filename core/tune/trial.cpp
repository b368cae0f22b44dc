#include "core/tune/trial.h"

#include <fmt/core.h>

#include <chrono>
#include <climits>
#include <list>
#include <thread>

#include "core/launch/machine.h"
#include "core/launch/tracing.h"
#include "core/stats/quantile.h"
#include "core/tune/epochs.h"
#include "core/tune/switches.h"

namespace fusescope {
namespace {

constexpr int kFewestWatchedSteps = 12;
constexpr double kEpochsWatchS = 4;

bool times_epochs(const TrialRequest& request) {
  return request.epoch_steps && !request.values_only && request.watch_s == 0;
}

TracingTask task_for(const TrialRequest& request, const Plan& plan, bool is_alone) {
  // A short last batch compiles again, which is better done side by side.
  const int epoch_steps = request.epoch_steps.value_or(0);
  const int untimed_steps = std::max(kCheckedSteps, epoch_steps);
  const int last_step = request.values_only     ? kCheckedSteps
                        : times_epochs(request) ? steps_for_timed_epochs(kMostTimedEpochs, epoch_steps)
                                                : request.last_step.value_or(kUnlimitedSteps);
  return {.steps = last_step,
          .plan = request.uses.empty() ? Json() : Json::parse(plan_json(plan)),
          .is_eager = request.eager,
          .is_shown = request.is_first,
          .waits_for_turn = !is_alone && !request.values_only,
          .trial = {{"watch_s", times_epochs(request) ? kEpochsWatchS : request.watch_s},
                    {"checked_steps", request.watch_s > 0 ? 0 : kCheckedSteps},
                    {"steps_before_turn", untimed_steps},
                    {"fewest_steps",
                     std::max(kFewestWatchedSteps, steps_for_timed_epochs(kFewestTimedEpochs, epoch_steps))},
                    {"steps_per_turn", is_alone ? std::nullopt : request.steps_per_turn},
                    {"obstacles_to", request.is_first || request.is_traced ? all_names<Switch>()
                                                                           : std::vector<std::string>()},
                    {"without_chance", request.without_chance},
                    {"seeds", request.seeds},
                    {"batch_divisor", request.batch_divisor},
                    {"limit_bytes", request.limit_bytes},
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
  result.waits_for_workers = steady.at("period") > 1 && !steady.at("keeps_compiling").get<bool>();
  result.lives_on_prefetch = steady.at("lives_on_prefetch");
  result.shared_gpu = is_timed && found.at("gpu_wait_share").get<std::optional<double>>() > kMostWaitShare;
  result.shared_cores = is_timed && found.at("core_wait_share").get<std::optional<double>>() > kMostWaitShare;
  for (const Json& step : found.at("steps"))
    result.steps.push_back({step.at("ns"), step.at("compile_ns"), step.at("profiled"), step.at("has_event")});
  result.job_steps = found.at("job_steps").get<std::optional<std::int64_t>>();
  result.epoch_batches = found.at("epoch_batches").get<std::optional<int>>();
  result.threads = found.at("threads");
  result.values = found.at("values").get<Sketches>();
  result.model_draws = found.at("model_draws");
  result.loader_draws = found.at("loader_draws");
  found.at("seeds").get_to(result.seeds);
  result.code = by_switch(found.at("code"));
  result.asides = by_switch(found.at("asides"));
  result.obstacles = by_switch(found.at("obstacles"));
}

class RunningTrial {
 public:
  RunningTrial(const TrialRequest& request, const Plan& choices, const ScriptOptions& options,
               const RecordObserver& observer, bool is_alone)
      : request_(request),
        start_(options, task_for(request, plan_with(request.uses, choices), is_alone), observer) {}

  [[nodiscard]] bool has_ended() const { return start_.script.finished() || !result_.ok(); }
  [[nodiscard]] bool is_waiting() const {
    return !has_ended() && start_.script.wants_device() && !start_.script.has_device();
  }
  [[nodiscard]] int place_in_line() const { return is_waiting() ? turns_ : INT_MAX; }
  void give_turn() {
    ++turns_;
    start_.script.grant_device();
  }

  void poll(bool wants_stop) {
    if (has_ended()) return;
    const auto now = std::chrono::steady_clock::now();
    const double since_s = std::chrono::duration<double>(now - std::exchange(polled_, now)).count();
    result_.record.wall_s += since_s;
    result_.waited_s += is_waiting() ? since_s : 0;
    WatchedScript& script = start_.script;
    script.poll();
    if (script.finished()) return;
    if (is_waiting() && turns_ > 0) script.pause();  // Its loader must not get ahead.
    if (wants_stop) {
      end_as(TrialEnd::kStopped, "stopped by Ctrl-C");
    } else if (result_.record.wall_s - result_.waited_s > request_.limit_s.value_or(INFINITY)) {
      end_as(TrialEnd::kOutOfTime, "the budget ran out");
    } else if (!is_waiting() && !script.is_compiling() &&
               script.silent_s() > request_.patience_s.value_or(INFINITY)) {
      end_as(TrialEnd::kHung, fmt::format("it made no progress for {:.0f} s", *request_.patience_s));
    }
  }

  TrialResult take_result() {
    WatchedScript& script = start_.script;
    if (result_.ok() && script.failure()) end_as(TrialEnd::kFailed, "it failed with " + *script.failure());
    if (result_.ok() && script.message("trial").is_null())
      end_as(TrialEnd::kFailed, "it made no step that fusescope can see");
    if (result_.ok()) take_findings(script.message("trial").at("result"), !request_.values_only, result_);
    if (result_.ok() && times_epochs(request_)) time_by_epochs(*request_.epoch_steps, result_);
    if (result_.ok() && !script.is_done()) result_.job_steps = std::ssize(result_.steps);
    if (request_.is_first || request_.is_traced) result_.traced = script.take_news();
    // Ranks would ask for the same port.
    if (const Json step = script.message("real_step"); !step.is_null() && !script.has_ranks())
      result_.room_for_starts =
          room_for_starts(step.at("host_bytes"), step.at("gpu_bytes"), script.free_gpu_bytes());
    for (const auto& [which, use] : request_.uses) result_.record.switches.push_back(use_text(which, use));
    return std::move(result_);
  }

 private:
  void end_as(TrialEnd end, const std::string& reason) {
    result_.end = end;
    result_.record.status = Status::failed(reason);
    start_.script.interrupt();
  }

  TrialRequest request_;
  std::chrono::steady_clock::time_point polled_ = std::chrono::steady_clock::now();
  int turns_ = 0;
  TrialResult result_;
  TracedStart start_;
};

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

std::vector<TrialResult> run_trials(const std::vector<TrialRequest>& requests, const Plan& choices,
                                    const ScriptOptions& options, const RecordObserver& observer) {
  // A script also waits for cores that its own workers take.
  constexpr double kFewestBusyCores = 0.5;
  const auto have_others_work = [&] {
    return (requests.front().watch_s > 0 || requests.front().is_judged_alone) &&
           busy_core_count() >= kFewestBusyCores;
  };
  const bool had_others_work = have_others_work();
  std::vector<TrialResult> results;
  {
    std::list<RunningTrial> trials;
    for (const TrialRequest& request : requests)
      trials.emplace_back(request, choices, options, observer, requests.size() == 1);
    while (!std::ranges::all_of(trials, &RunningTrial::has_ended)) {
      std::this_thread::sleep_for(std::chrono::milliseconds(requests.front().steps_per_turn ? 5 : 20));
      const bool wants_stop = observer.wants_stop();
      for (RunningTrial& trial : trials) trial.poll(wants_stop);
      const bool is_quiet = std::ranges::all_of(
          trials, [](const RunningTrial& own) { return own.has_ended() || own.is_waiting(); });
      if (const auto next = std::ranges::min_element(trials, {}, &RunningTrial::place_in_line);
          is_quiet && next->is_waiting())
        next->give_turn();
    }
    for (RunningTrial& trial : trials) results.push_back(trial.take_result());
  }
  const bool is_busy = had_others_work || have_others_work();
  for (TrialResult& result : results) result.shared_cores &= is_busy;
  return results;
}

}  // namespace fusescope
