#include "core/record/recorder.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "core/model/error.h"
#include "core/record/machine.h"
#include "core/record/providers.h"
#include "core/record/resume.h"
#include "core/record/worker_pool.h"
#include "core/store/reader.h"
#include "core/store/writer.h"

namespace fusescope {
namespace {

constexpr std::string_view kResumeAdvice = "The same command with --resume completes it.";

std::filesystem::path unused_name(const std::filesystem::path& run) {
  std::filesystem::path name = run;
  for (int number = 2; std::filesystem::exists(name); ++number)
    name.replace_filename(fmt::format("{}-{}{}", run.stem().string(), number, run.extension().string()));
  return name;
}

class Recorder {
 public:
  Recorder(const RecordOptions& options, const RecordObserver& observer)
      : options_(options),
        observer_(observer),
        workspace_(options.package, tidying_after_writer(options.output)),
        pool_(workspace_, options.timeout_s) {
    if (options.resume && std::filesystem::exists(options.output)) {
      take_up_earlier_run();
    } else {
      unsaved_.facts = recording_facts(options.command);
      unsaved_.append({.facts = option_facts(options)});
      capture_.emplace(options_, workspace_, observer);
    }
  }

  std::filesystem::path run() {
    while (!is_complete() && !observer_.wants_stop()) {
      take(pool_.collect());
      if (is_capturing()) follow_capture();
      save();
      start_workers();
      assign_tasks();
      Progress progress = pool_.schedule().progress();
      progress.capturing = is_capturing();
      observer_.on_progress(progress);
    }
    conclude();
    return options_.output;
  }

 private:
  [[nodiscard]] bool is_capturing() const { return capture_ && !capture_->finished(); }
  [[nodiscard]] bool is_complete() const { return !is_capturing() && pool_.schedule().finished(); }

  void take_up_earlier_run() {
    earlier_ = read_run(options_.output);
    options_ = resumed_options(options_, *earlier_);
    own_interpreter_ = {options_.python, current_environment()};
    writer_.emplace(options_.output);
    earlier_ = read_run(options_.output);  // Only now can no other recorder add to it.
    note_results(*earlier_);
    for (const Region& region : earlier_->regions) schedule(region);
    const bool lacks_regions = was_capture_stopped(*earlier_);
    if (!lacks_regions && !(lacks_whole_step(*earlier_) && options_.whole_step)) return;
    if (options_.command.empty()) {
      return observer_.on_notice(
          fmt::format("{}. For that, give --resume the command too.",
                      lacks_regions ? "Capture was not completed" : "The whole step was not timed"));
    }
    observer_.on_notice(
        lacks_regions ? "Running the script again, to complete its capture."
                      : "Running the script again, to time the whole step. --no-whole-step prevents that.");
    capture_.emplace(options_, workspace_, observer_);
  }

  void schedule(const Region& region) {
    if (region.measured_as && !options_.all_sizes) {
      if (regions_.erase(region.id) > 0) pool_.drop(region.id);
      return;
    }
    const auto [known, is_new] = regions_.try_emplace(region.id, region);
    known->second.calls = region.calls;
    if (!is_new) return;
    std::vector<std::string> providers = providers_for(region, options_.providers);
    pool_.add(region.id, earlier_ ? untimed_providers(*earlier_, region, std::move(providers)) : providers);
  }

  void follow_capture() {
    try {
      capture_->poll();
    } catch (const Error&) {
      if (writer_ && !earlier_ && !capture_->has_stopped_script()) std::filesystem::remove(options_.output);
      throw;
    }
    const std::vector<Region>& regions = capture_->run().regions;
    for (const Region& region : capture_->likely_regions()) schedule(region);
    take(capture_->take_news());
    if (capture_->finished() && !regions.empty())
      unsaved_.append({.problems = unmet_options(options_, regions)});
    if (capture_->finished() && options_.whole_step && !options_.command.empty() &&
        !capture_->has_real_step()) {
      unsaved_.problems.push_back({"info", "real step", 1,
                                   "The real step was not traced, since the script did not run on after the "
                                   "captured steps. `fusescope trace` needs no capture."});
    }
    if (capture_->finished() && earlier_ && was_capture_stopped(*earlier_))
      unsaved_.facts.push_back(capture_fact(true));
    // The whole step may take minutes. But a script that may yet fail must not cost an older run.
    const bool is_worth_keeping =
        capture_->finished() ||
        (capture_->is_timing_step() && !regions.empty() &&
         (capture_->has_stopped_script() || !std::filesystem::exists(options_.output)));
    if (is_worth_keeping && !writer_)
      writer_.emplace(options_.output, options_.replace, std::exchange(unsaved_, {}));
  }

  void take(Run part) {
    if (earlier_) fit_to_earlier(*earlier_, part);
    note_results(part);
    observer_.on_results(part, regions_);
    unsaved_.append(std::move(part));
  }

  void note_results(const Run& part) {
    any_ok_ |= std::ranges::any_of(part.measurements, &Measurement::ok);
    for (const CopyBaseline& copy : part.copies) copied_bytes_[copy.device].insert(copy.bytes);
  }

  void save() {
    if (!writer_ || unsaved_.empty()) return;
    try {
      writer_->commit(std::exchange(unsaved_, {}));
    } catch (const MeasureError& error) {
      throw MeasureError(fmt::format("{} The run keeps what was saved. {}", error.what(), kResumeAdvice));
    }
  }

  // Workers start as soon as the interpreter is known: their imports then overlap with the script's tracing.
  void start_workers() {
    const std::optional<Interpreter>& interpreter = capture_ ? capture_->interpreter() : own_interpreter_;
    if (!interpreter || (is_capturing() && !options_.overlap)) return;
    if (options_.workers == 0)
      options_.workers = default_worker_count(is_capturing() ? capture_->free_gpu_bytes() : std::nullopt);
    pool_.start(*interpreter, options_.workers, !is_capturing());
  }

  void assign_tasks() {
    if (is_capturing() && capture_->wants_device()) {
      if (pool_.idle()) capture_->grant_device();
      return;
    }
    pool_.assign(!is_capturing(), [&](const Task& task) -> Json {
      const Region& region = regions_.at(task.region);
      return {{"region", region},
              {"copied_bytes", copied_bytes_[region.device]},
              {"counters", options_.counters},
              {"configs", options_.configs}};
    });
  }

  void keep_interrupted_capture() {
    capture_->interrupt();
    if (writer_) return;
    if (capture_->run().regions.empty())
      throw MeasureError("Stopped before any region was found, so nothing was recorded.");
    take(capture_->take_news());
    if (!capture_->has_stopped_script()) {
      if (!capture_->is_timing_step()) unsaved_.facts.push_back(capture_fact(false));
      if (const std::filesystem::path unused = unused_name(options_.output); unused != options_.output) {
        observer_.on_notice(fmt::format("Capture did not finish, so {} stays as it was, and this run is {}.",
                                        options_.output.string(), unused.string()));
        options_.output = unused;
      }
    }
    writer_.emplace(options_.output, options_.replace, std::exchange(unsaved_, {}));
  }

  void conclude() {
    if (is_capturing()) keep_interrupted_capture();
    unsaved_.facts.push_back({"run", "status", is_complete() ? "complete" : "stopped"});
    save();
    if (!is_complete())
      return observer_.on_notice(fmt::format("Stopped. The run keeps what was measured. {}", kResumeAdvice));
    if (!any_ok_ && !regions_.empty()) {
      throw MeasureError(
          fmt::format("Nothing could be measured. `fusescope show {} problems` gives the reasons.",
                      options_.output.string()));
    }
  }

  RecordOptions options_;
  const RecordObserver& observer_;
  Workspace workspace_;
  std::optional<Capture> capture_;              // A resumed run needs none, unless it lacks the whole step.
  std::optional<Interpreter> own_interpreter_;  // Of a resumed run, for want of a capture
  WorkerPool pool_;

  std::optional<RunWriter> writer_;
  std::optional<Run> earlier_;
  std::map<std::string, Region> regions_;
  Run unsaved_;
  std::map<std::string, std::set<std::int64_t>> copied_bytes_;
  bool any_ok_ = false;
};

}  // namespace

std::filesystem::path record(const RecordOptions& options, const RecordObserver& observer) {
  const bool goes_on = options.resume && std::filesystem::exists(options.output);
  if (options.command.empty() && !goes_on) {
    throw InputError(options.resume
                         ? "There is no run " + options.output.string() + " to resume. Name it with -o."
                         : "Name a script to record, as in `fusescope record train.py`. See --help.");
  }
  check_provider_names(options.providers);
  check_run_destination(options.output, options.replace || goes_on);
  return Recorder(options, observer).run();
}

}  // namespace fusescope
