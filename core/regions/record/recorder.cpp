#include "core/regions/record/recorder.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "core/launch/machine.h"
#include "core/model/error.h"
#include "core/model/provider.h"
#include "core/regions/record/capture.h"
#include "core/regions/record/providers.h"
#include "core/regions/record/resume.h"
#include "core/regions/record/step_comparison.h"
#include "core/regions/record/worker_pool.h"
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

// What outlasts a recorder whose capture has to start again.
struct Lasting {
  CaptureSetbacks setbacks;
  std::optional<StepComparison> steps;
  Run news_of_steps;
};

class Recorder {
 public:
  Recorder(const RecordOptions& options, const RecordObserver& observer, Lasting& lasting)
      : options_(options),
        observer_(observer),
        lasting_(lasting),
        steps_(lasting.steps),
        workspace_(options.package, tidying_after_writer(options.output)),
        pool_(workspace_, options.timeout_s) {
    if (options.resume && std::filesystem::exists(options.output)) {
      take_up_earlier_run();
    } else {
      unsaved_.facts = recording_facts(options.command);
      unsaved_.append({.facts = option_facts(options), .problems = lasting.setbacks.problems});
      unsaved_.append(Run(lasting.news_of_steps));
      compare_steps();
      start_capture();
    }
  }

  std::filesystem::path run() {
    while (!is_complete() && !observer_.wants_stop()) {
      take(pool_.collect());
      if (is_capturing()) follow_capture();
      if (steps_) follow_steps();
      save();
      if (!share_device()) assign_tasks();
      Progress progress = pool_.schedule().progress();
      progress.capturing = is_capturing();
      observer_.on_progress(progress);
    }
    conclude();
    return options_.output;
  }

 private:
  [[nodiscard]] bool is_capturing() const { return capture_ && !capture_->finished(); }
  [[nodiscard]] bool is_complete() const { return has_measured_regions() && (!steps_ || steps_->finished()); }
  [[nodiscard]] bool has_measured_regions() const { return !is_capturing() && pool_.schedule().finished(); }

  void compare_steps() {
    // A bare nvFuser definition is no model, and so has no step.
    if (!options_.whole_step || options_.captured || options_.regions == kNvfuser) return;
    if (!steps_) steps_.emplace(options_, observer_);
    unsaved_.facts.push_back(whole_step_fact(false));
  }

  void start_capture() {
    capture_.emplace(options_, workspace_, observer_, lasting_.setbacks);
    if (steps_) steps_->start_side_by_side();
  }

  void follow_steps() {
    steps_->poll();
    Run news = steps_->take_news();
    if (is_capturing()) lasting_.news_of_steps.append(Run(news));
    take(std::move(news));
    if (!has_measured_regions()) return;
    pool_.stop();
    steps_->start_alone();
  }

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
    observer_.on_notice(lacks_regions ? "Running the script again, to complete its capture."
                                      : "Running the script again, to time the whole step.");
    if (lacks_whole_step(*earlier_)) compare_steps();
    if (lacks_regions) start_capture();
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
      if (writer_ && !earlier_ && !capture_->is_done()) std::filesystem::remove(options_.output);
      throw;
    }
    const std::vector<Region>& regions = capture_->regions();
    for (const Region& region : capture_->likely_regions()) schedule(region);
    take(capture_->take_news());
    if (capture_->finished() && !regions.empty())
      unsaved_.append({.problems = unmet_options(options_, regions)});
    if (capture_->finished() && regions.empty()) do_without_regions();
    if (capture_->finished() && earlier_ && was_capture_stopped(*earlier_))
      unsaved_.facts.push_back(capture_fact(true));
    // A script that may yet fail must not cost an older run.
    if ((capture_->finished() || (capture_->are_calls_final() && !regions.empty())) && !writer_)
      writer_.emplace(options_.output, options_.replace, std::exchange(unsaved_, {}));
  }

  void do_without_regions() {
    if (steps_ && steps_->has_real_step()) {
      unsaved_.problems.push_back(
          warning("no regions",
                  "No fusion region was found, so the run has only the real step. The model holds only views "
                  "and library calls, such as matmul, or could not be traced."));
      return observer_.on_notice(unsaved_.problems.back().message);
    }
    throw MeasureError(
        capture_->interpreter()
            ? "The code ran, but no fusion region was found in it: it holds only views and library calls, "
              "such as matmul, or could not be traced. TORCH_LOGS=graph_breaks says which. "
              "`fusescope trace` needs no regions."
            : "The command did no tensor work that fusescope can see. Capture sees compiled functions, "
              "nn.Module calls and nvFuser definitions. For a bare function, call "
              "fusescope.record(fn, *args) from Python.");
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

  [[nodiscard]] std::vector<WatchedScript*> running_scripts() {
    std::vector<WatchedScript*> scripts = steps_ ? steps_->running() : std::vector<WatchedScript*>();
    if (is_capturing()) scripts.push_back(&*capture_);
    return scripts;
  }

  // Once every start of the script waits to time something, they get the device in turn. Returns whether they
  // do.
  bool share_device() {
    const std::vector<WatchedScript*> scripts = running_scripts();
    if (scripts.empty() || !std::ranges::all_of(scripts, &WatchedScript::wants_device)) return false;
    if (pool_.idle() && std::ranges::none_of(scripts, &WatchedScript::has_device))
      scripts.back()->grant_device();
    return true;
  }

  void assign_tasks() {
    start_workers();
    pool_.assign(running_scripts().empty(), [&](const Task& task) -> Json {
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
    capture_->publish_regions();
    if (capture_->regions().empty())
      throw MeasureError("Stopped before any region was found, so nothing was recorded.");
    take(capture_->take_news());
    if (!capture_->is_done()) {
      unsaved_.facts.push_back(capture_fact(false));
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
    if (steps_ && is_complete()) unsaved_.facts.push_back(whole_step_fact(true));
    unsaved_.facts.push_back(ending_fact(is_complete()));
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
  Lasting& lasting_;
  std::optional<StepComparison>& steps_;
  Workspace workspace_;
  std::optional<Capture> capture_;              // A resumed run needs none, unless it lacks regions.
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
  for (Lasting lasting;;) {
    try {
      return Recorder(options, observer, lasting).run();
    } catch (const CaptureSetback& setback) {
      observer.on_notice(setback.what());
    }
  }
}

}  // namespace fusescope
