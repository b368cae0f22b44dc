#include "core/tune/trial.h"

#include <fmt/core.h>

#include <algorithm>
#include <fstream>
#include <thread>

#include "core/model/error.h"
#include "core/model/strings.h"
#include "core/plan/switches.h"
#include "core/record/capture.h"
#include "core/stats/quantile.h"

namespace fusescope {
namespace {

constexpr std::size_t kLongestErrorLine = 300;
// A whole model compiles for much longer than one region.
constexpr double kCompileTimeoutFactor = 6;

std::string request_json(const TrialRequest& request) {
  std::vector<std::string> names;
  for (const Switch& known : all_switches()) {
    if (request.is_first) names.emplace_back(known.name);
  }
  return json_text({{"checked_steps", kCheckedSteps},
                    {"obstacles_to", names},
                    {"without_dropout", request.without_dropout},
                    {"eager", request.eager},
                    {"nudge", request.nudge}});
}

// The last that Python reported, apart from a launcher's own.
std::string last_error_in(const std::filesystem::path& log) {
  std::ifstream file(log);
  std::string last;
  for (std::string line; std::getline(file, line);) {
    if (contains_any(line, {"Error: ", "Exception: "}) && !contains(line, "ChildFailedError"))
      last = shortened(trimmed(line), kLongestErrorLine);
  }
  return last;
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
  result.is_random = found.at("is_random");
  found.at("code").get_to(result.code);
  found.at("obstacles").get_to(result.obstacles);
}

class Watch {
 public:
  Watch(const TrialRequest& request, const RecordOptions& options, const RecordObserver& observer)
      : request_(request), options_(options), observer_(observer) {}

  [[nodiscard]] double wall_s() const {
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start_).count();
  }

  // Returns how it ended, and the status that says so.
  std::pair<TrialEnd, std::string> follow(Capture& capture) const {
    try {
      for (capture.poll(); !capture.finished(); capture.poll()) {
        if (observer_.wants_stop()) return {TrialEnd::kStopped, "stopped by Ctrl-C"};
        if (wall_s() > request_.limit_s.value_or(INFINITY))
          return {TrialEnd::kOutOfTime, "the budget ran out"};
        const double patience_s = capture.is_compiling() ? kCompileTimeoutFactor * options_.timeout_s
                                                         : request_.patience_s.value_or(INFINITY);
        if (capture.silent_s() > patience_s)
          return {TrialEnd::kHung, fmt::format("it made no progress for {:.0f} s", patience_s)};
        std::this_thread::sleep_for(std::chrono::milliseconds(20));
      }
    } catch (const MeasureError& error) {
      if (!capture.exit()) throw;  // No other trial would fare better.
      if (capture.exit()->succeeded) return {TrialEnd::kFailed, error.what()};
    }
    if (capture.exit() && !capture.exit()->succeeded && !capture.has_stopped_script()) {
      const std::string error = options_.log ? last_error_in(*options_.log) : "";
      return {TrialEnd::kFailed, "it failed with " + (error.empty() ? capture.exit()->description : error)};
    }
    if (capture.trial().is_null()) return {TrialEnd::kFailed, "it made no step that fusescope can see"};
    return {TrialEnd::kDone, std::string(kStatusOk)};
  }

 private:
  const TrialRequest& request_;
  const RecordOptions& options_;
  const RecordObserver& observer_;
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

}  // namespace

std::string use_text(const std::string& name, const std::string& use) {
  return use == "on" ? name : name + ": " + use;
}

Plan plan_with(const Uses& uses, const Plan& choices) {
  Plan plan = uses.contains(std::string(kChoicesSwitch)) ? choices : Plan{};
  plan.switches.clear();
  for (const auto& [name, use] : uses) {
    if (name != kChoicesSwitch) plan.switches[name] = {use};
  }
  return plan;
}

TrialResult run_trial(const TrialRequest& request, const Plan& plan, RecordOptions options,
                      const RecordObserver& observer) {
  const Workspace workspace(options.package);
  options.real_step = RealStepTracing::kAlone;
  options.whole_step = false;
  options.trial = request_json(request);
  options.plan.reset();
  if (request.values_only) options.steps = kCheckedSteps;
  if (!request.is_first) options.log = workspace.folder() / "log";
  if (!request.uses.empty()) {
    options.plan = workspace.folder() / "plan.json";
    std::ofstream(*options.plan) << plan_json(plan);
  }
  const RecordObserver silent;
  const Watch watch(request, options, observer);
  Capture capture(options, workspace, request.is_first ? observer : silent);
  TrialResult result;
  std::tie(result.end, result.record.status) = watch.follow(capture);
  capture.interrupt();
  if (result.ok()) take_findings(capture.trial(), !request.values_only, result);
  if (request.is_first) result.traced = capture.take_news();
  for (const auto& [name, use] : request.uses) result.record.switches.push_back(use_text(name, use));
  result.record.wall_s = watch.wall_s();
  return result;
}

}  // namespace fusescope
