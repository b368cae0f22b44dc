#include "core/regions/record/schedule.h"

#include <algorithm>

namespace fusescope {
namespace {

// Bounds what a crash costs, and lets results of a large model arrive in waves.
constexpr int kMostHeldRegions = 8;

}  // namespace

void Schedule::add(std::string region, std::vector<std::string> providers) {
  const State state = providers.empty() ? State::kDone : State::kWaiting;
  jobs_.push_back({std::move(region), std::move(providers), state});
}

std::optional<Task> Schedule::next_compile(int idle_worker) {
  const auto is_held = [&](const Job& job) {
    return job.worker == idle_worker && job.state == State::kCompiled;
  };
  const auto job = std::ranges::find(jobs_, State::kWaiting, &Job::state);
  if (job == jobs_.end() || std::ranges::count_if(jobs_, is_held) >= kMostHeldRegions ||
      any(State::kMeasuring)) {
    return std::nullopt;
  }
  job->state = State::kCompiling;
  job->worker = idle_worker;
  return Task{Task::Kind::kCompile, idle_worker, job->region, job->providers};
}

std::optional<Task> Schedule::next_measurement() {
  const auto job = std::ranges::find(jobs_, State::kCompiled, &Job::state);
  if (job == jobs_.end() || any(State::kCompiling) || any(State::kMeasuring)) return std::nullopt;
  job->state = State::kMeasuring;
  return Task{Task::Kind::kMeasure, job->worker, job->region, job->providers};
}

void Schedule::finish_task(int worker) {
  for (Job& job : jobs_) {
    if (job.worker != worker) continue;
    if (job.state == State::kCompiling) job.state = State::kCompiled;
    if (job.state == State::kMeasuring) job.state = State::kDone;
  }
}

void Schedule::settle(const std::string& region, const std::string& provider) {
  for (Job& job : jobs_) {
    if (job.region == region) std::erase(job.providers, provider);
  }
}

void Schedule::drop(const std::string& region) {
  std::erase_if(jobs_, [&](const Job& job) { return job.region == region; });
}

void Schedule::lose(int worker) {
  for (Job& job : jobs_) {
    if (job.worker != worker || job.state == State::kDone) continue;
    job.state = job.providers.empty() ? State::kDone : State::kWaiting;
    job.worker = -1;
  }
}

bool Schedule::any(State state) const { return std::ranges::count(jobs_, state, &Job::state) > 0; }

bool Schedule::finished() const { return progress().measured == jobs_.size(); }

Progress Schedule::progress() const {
  Progress progress{.regions = jobs_.size()};
  for (const Job& job : jobs_) {
    if (job.state >= State::kCompiled) ++progress.compiled;
    if (job.state == State::kDone) ++progress.measured;
  }
  return progress;
}

}  // namespace fusescope
