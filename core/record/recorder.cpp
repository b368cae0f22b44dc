#include "core/record/recorder.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "core/model/error.h"
#include "core/record/machine.h"
#include "core/record/providers.h"
#include "core/record/worker_pool.h"
#include "core/store/writer.h"

namespace fusescope {
namespace {

class Recorder {
 public:
  Recorder(const RecordOptions& options, const RecordObserver& observer)
      : options_(options),
        observer_(observer),
        workspace_(options.package),
        capture_(options, workspace_, observer),
        pool_(workspace_, options.timeout_s) {
    unsaved_.facts = recording_facts(options.command);
  }

  void run() {
    while (!(capture_.finished() && pool_.schedule().finished()) && !observer_.wants_stop()) {
      take_results(pool_.collect());
      follow_capture();
      save();
      start_workers();
      assign_tasks();
      Progress progress = pool_.schedule().progress();
      progress.capturing = !capture_.finished();
      observer_.on_progress(progress);
    }
    conclude();
  }

 private:
  void follow_capture() {
    capture_.poll();
    const Run& captured = capture_.run();
    for (std::size_t index = pool_.schedule().progress().regions; index < captured.regions.size(); ++index) {
      pool_.add(captured.regions[index].id, providers_for(captured.regions[index], options_.providers));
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

  void take_results(Run part) {
    any_ok_ |= std::ranges::any_of(part.measurements, &Measurement::ok);
    for (const CopyBaseline& copy : part.copies) copied_bytes_[copy.device].insert(copy.bytes);
    unsaved_.append(std::move(part));
  }

  void save() {
    if (writer_ && !unsaved_.empty()) writer_->commit(std::exchange(unsaved_, {}));
  }

  // Workers start as soon as the interpreter is known: their imports then overlap with the script's tracing.
  void start_workers() {
    if (!capture_.interpreter() || !(options_.overlap || capture_.finished())) return;
    pool_.start(*capture_.interpreter(), options_.workers > 0 ? options_.workers : default_worker_count(),
                capture_.finished());
  }

  void assign_tasks() {
    if (capture_.wants_device() && !capture_.finished()) {
      if (pool_.idle()) capture_.grant_device();
      return;
    }
    pool_.assign(capture_.finished(), [&](const Task& task) -> Json {
      const Region& region = capture_.run().region(task.region);
      return {{"region", region},
              {"copied_bytes", copied_bytes_[region.device]},
              {"counters", options_.counters},
              {"configs", options_.configs}};
    });
  }

  void conclude() {
    if (!writer_) throw MeasureError("Stopped during capture, so nothing was recorded.");
    unsaved_.facts.push_back({"run", "status", pool_.schedule().finished() ? "complete" : "stopped"});
    save();
    if (!pool_.schedule().finished()) observer_.on_notice("Stopped. The run keeps what was measured.");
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
  WorkerPool pool_;

  std::optional<RunWriter> writer_;
  Run unsaved_;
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
