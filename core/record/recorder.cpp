#include "core/record/recorder.h"

#include <fmt/core.h>
#include <poll.h>

#include <algorithm>
#include <set>

#include "core/model/error.h"
#include "core/record/machine.h"
#include "core/record/providers.h"
#include "core/record/worker.h"
#include "core/store/writer.h"

namespace fusescope {
namespace {

constexpr int kPollMs = 25;

class Recorder {
 public:
  Recorder(const RecordOptions& options, const RecordObserver& observer)
      : options_(options),
        observer_(observer),
        workspace_(options.package),
        capture_(options, workspace_, observer) {
    unsaved_.facts = recording_facts(options);
  }

  void run() {
    while (!(capture_.finished() && schedule_.finished()) && !observer_.wants_stop()) {
      wait_for_workers();
      follow_capture();
      for (auto entry = workers_.begin(); entry != workers_.end();) {
        entry = follow_worker(entry->first, entry->second) ? std::next(entry) : workers_.erase(entry);
      }
      save();
      start_workers();
      assign_tasks();
      Progress progress = schedule_.progress();
      progress.capturing = !capture_.finished();
      observer_.on_progress(progress);
    }
    conclude();
  }

 private:
  void wait_for_workers() const {
    std::vector<pollfd> channels;
    for (const auto& [number, worker] : workers_) channels.push_back({worker.channel(), POLLIN, 0});
    poll(channels.data(), channels.size(), kPollMs);
  }

  void follow_capture() {
    capture_.poll();
    const Run& captured = capture_.run();
    for (std::size_t index = schedule_.progress().regions; index < captured.regions.size(); ++index) {
      schedule_.add(captured.regions[index].id, providers_for(captured.regions[index], options_.providers));
    }
    if (!capture_.finished() || writer_) return;
    writer_.emplace(options_.output, options_.replace, captured);
    if (options_.configs &&
        std::ranges::all_of(captured.regions, [](const Region& r) { return r.device == "cpu"; })) {
      unsaved_.problems.push_back(
          {"warning", "configs", 1,
           "--configs found nothing to time: Inductor's C++ kernels are not autotuned."});
    }
    const auto has_nvfuser = [](const Region& region) { return region.origin != "fx"; };
    if (std::ranges::count(options_.providers, kNvfuser) > 0 &&
        std::ranges::none_of(captured.regions, has_nvfuser)) {
      unsaved_.problems.push_back(
          {"warning", "nvfuser unavailable", 1,
           "nvfuser was asked for, but regions of the fx cut have no nvFuser definition."});
    }
  }

  // Returns whether the worker is still there.
  bool follow_worker(int number, Worker& worker) {
    const bool had_task = worker.task().has_value();
    // Asked first, so that all it wrote before it died is read below.
    const std::optional<std::string> lost = worker.check_lost(options_.timeout_s);
    for (const Json& message : worker.receive()) take_results(message.at("run"));
    if (had_task && !worker.task()) schedule_.finish_task(number);
    if (!lost) return true;
    if (!worker.started())
      throw MeasureError(fmt::format("A worker could not start: {}. Run `fusescope doctor`.", *lost));
    if (worker.task()) blame(*worker.task(), worker.provider(), *lost);
    schedule_.lose(number);
    return false;
  }

  // If the reference or the region's inputs are at fault, no provider can be checked.
  void blame(const Task& task, const std::optional<std::string>& provider, const std::string& reason) {
    const bool only_one = provider && provider != kEager && !settled_.contains({task.region, *provider});
    Run failures;
    for (const std::string& name : task.providers) {
      if (only_one && name != provider) continue;
      const std::string status =
          provider == kEager && name != kEager ? "no reference: eager " + reason : reason;
      failures.measurements.push_back({.region = task.region, .provider = name, .status = status});
    }
    take_results(std::move(failures));
  }

  void take_results(Run part) {
    for (Measurement& measurement : std::exchange(part.measurements, {})) {
      if (!settled_.emplace(measurement.region, measurement.provider).second) continue;
      schedule_.settle(measurement.region, measurement.provider);
      any_ok_ |= measurement.ok();
      unsaved_.measurements.push_back(std::move(measurement));
    }
    for (const CopyBaseline& copy : part.copies) copied_bytes_[copy.device].insert(copy.bytes);
    unsaved_.append(std::move(part));
  }

  void save() {
    if (writer_ && !unsaved_.empty()) writer_->commit(std::exchange(unsaved_, {}));
  }

  // Workers start as soon as the interpreter is known: their imports then overlap with the script's tracing.
  void start_workers() {
    if (!capture_.interpreter() || !(options_.overlap || capture_.finished())) return;
    std::size_t wanted = options_.workers > 0 ? options_.workers : default_worker_count();
    if (capture_.finished()) {
      const Progress progress = schedule_.progress();
      wanted = std::min(wanted, progress.regions - progress.compiled);
      if (!schedule_.has_unclaimed()) {
        std::erase_if(workers_, [](const auto& entry) { return !entry.second.started(); });
        return;
      }
    }
    for (; workers_.size() < wanted; ++next_worker_) {
      workers_.try_emplace(next_worker_, *capture_.interpreter(), workspace_, next_worker_);
    }
  }

  void assign_tasks() {
    const auto is_idle = [](const auto& entry) { return entry.second.idle(); };
    if (capture_.wants_device() && !capture_.finished()) {
      if (std::ranges::all_of(workers_, is_idle)) capture_.grant_device();
      return;
    }
    // A wave of measurements runs to its end before any more is compiled.
    if (!measuring_) {
      for (auto& [number, worker] : workers_) {
        if (worker.idle()) assign(schedule_.next_compile(number));
      }
    }
    if (capture_.finished() && std::ranges::all_of(workers_, is_idle))
      measuring_ = assign(schedule_.next_measurement());
  }

  bool assign(const std::optional<Task>& task) {
    if (!task) return false;
    const Region& region = capture_.run().region(task->region);
    workers_.at(task->worker)
        .assign(*task, {{"task", task->kind == Task::Kind::kCompile ? "compile" : "measure"},
                        {"region", region},
                        {"providers", task->providers},
                        {"copied_bytes", copied_bytes_[region.device]},
                        {"counters", options_.counters},
                        {"configs", options_.configs}});
    return true;
  }

  void conclude() {
    if (!writer_) throw MeasureError("Stopped during capture, so nothing was recorded.");
    unsaved_.facts.push_back({"run", "status", schedule_.finished() ? "complete" : "stopped"});
    save();
    if (!schedule_.finished()) observer_.on_notice("Stopped. The run keeps what was measured.");
    if (!any_ok_) {
      throw MeasureError(
          fmt::format("Nothing could be measured. `fusescope show {} problems` gives the reasons.",
                      options_.output.string()));
    }
  }

  const RecordOptions& options_;
  const RecordObserver& observer_;
  Workspace workspace_;
  Capture capture_;
  Schedule schedule_;
  std::map<int, Worker> workers_;
  int next_worker_ = 0;
  bool measuring_ = false;

  std::optional<RunWriter> writer_;
  Run unsaved_;
  std::set<std::pair<std::string, std::string>> settled_;
  std::map<std::string, std::set<std::int64_t>> copied_bytes_;
  bool any_ok_ = false;
};

}  // namespace

void record(const RecordOptions& options, const RecordObserver& observer) {
  if (options.command.empty()) throw InputError("Name a script to record: fusescope record train.py");
  check_provider_names(options.providers);
  check_run_destination(options.output, options.replace);
  Recorder(options, observer).run();
}

}  // namespace fusescope
