#include "core/record/capture.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <fstream>
#include <sstream>
#include <utility>

#include "core/model/error.h"
#include "core/record/resume.h"
#include "core/store/reader.h"
#include "core/system/kill.h"

namespace fusescope {
namespace {

namespace fs = std::filesystem;

// A whole model compiles for much longer than one region.
constexpr double kStepTimeoutFactor = 6;
// For the other ranks to finish their step, once one has been stopped. They may be waiting for it.
constexpr double kRankGraceS = 30;

std::string hook_settings(const RecordOptions& options, const Workspace& workspace) {
  return json_text({{"spool", workspace.spool().string()},
                    {"regions", options.regions},
                    {"steps", options.steps},
                    {"whole_step", options.whole_step},
                    {"real_step", std::array{"never", "after capture", "alone"}.at(
                                      static_cast<std::size_t>(options.real_step))},
                    {"candidates", options.candidates},
                    {"plan", options.plan ? Json(fs::absolute(*options.plan).string()) : Json()},
                    {"trial", Json::parse(options.trial.value_or("null"))},
                    {"reference", options.reference}});
}

std::unique_ptr<Script> start(const RecordOptions& options, const Workspace& workspace) {
  return std::make_unique<Script>(ScriptOptions{options.command, options.python, options.keep_writes,
                                                options.log, hook_settings(options, workspace)},
                                  workspace);
}

}  // namespace

Capture::SpoolFile::SpoolFile(const fs::path& path)
    : descriptor(open(path.c_str(), O_RDONLY | O_CLOEXEC)), reader(descriptor.get()) {
  std::istringstream(path.stem().string()) >> pid;
}

Capture::Capture(const RecordOptions& options, const Workspace& workspace, const RecordObserver& observer)
    : observer_(observer),
      spool_(options.captured.value_or(workspace.spool())),
      process_(options.captured ? nullptr : start(options, workspace)),
      timeout_s_(kStepTimeoutFactor * options.timeout_s),
      needs_regions_(!options.plan && options.real_step != RealStepTracing::kAlone),
      traces_after_capture_(options.real_step == RealStepTracing::kAfterCapture) {}

void Capture::poll() {
  if (finished_) return;
  // Asked first, so that the files are read once more after the last write.
  std::optional<ProcessExit> exit = process_ ? process_->poll() : std::nullopt;
  read_messages();
  if (!exit && process_) exit = kill_if_due();
  if (exit || !process_) finish(exit);
}

void Capture::interrupt() {
  if (process_) process_->kill();
  read_messages();
  publish_regions();
  publish_writes();
}

void Capture::publish_writes() {
  if (process_) news_.written = run_.written = process_->written();
}

void Capture::read_messages() {
  for (const fs::directory_entry& entry : fs::directory_iterator(spool_)) {
    SpoolFile& file = files_.try_emplace(entry.path(), entry.path()).first->second;
    for (const Json& message : file.reader.read_available()) take(message, file);
  }
}

bool Capture::have_all_reported() const {
  const auto ranks = std::ranges::count_if(files_, [](const auto& file) { return !!file.second.rank; });
  return ranks >= local_ranks_ && std::ranges::all_of(files_, [](const auto& file) {
           return file.second.awaits_kill || !is_alive(file.second.pid);
         });
}

double Capture::silent_s() const {
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - last_heard_).count();
}

std::optional<ProcessExit> Capture::kill_if_due() {
  if (std::ranges::any_of(files_, [](const auto& file) { return file.second.awaits_kill; }) &&
      (have_all_reported() || (!in_epilogue_ && silent_s() >= kRankGraceS)))
    return process_->kill();
  const bool awaits_device = wants_device_ != has_device_;
  if (!in_epilogue_ || awaits_device || silent_s() < timeout_s_) return std::nullopt;
  process_->kill();
  return ProcessExit{false, fmt::format("no progress for {:g} s; raise --timeout", timeout_s_)};
}

Run Capture::take_news() { return std::exchange(news_, {}); }

void Capture::take_fact(const Fact& fact) {
  run_.facts.push_back(fact);
  news_.facts.push_back(fact);
}

std::span<const Region> Capture::likely_regions() const {
  const std::span<const Region> all = run_.regions;
  return are_calls_final_ ? all : all.first(first_round_regions_.value_or(all.size()));
}

void Capture::take_problem(const Problem& problem) {
  if (std::ranges::count(run_.problems, problem.message, &Problem::message) == 0)
    observer_.on_notice(problem.message);
  add_problem(run_.problems, problem);
  add_problem(news_.problems, problem);
}

void Capture::publish_regions() {
  std::vector<CapturedCalls> processes;
  processes.reserve(files_.size());
  for (const auto& [path, file] : files_) processes.push_back(file.calls);
  const bool has_prompt = weigh_regions(run_.regions, processes);
  const auto folded =
      std::ranges::count_if(run_.regions, [](const Region& own) { return !!own.measured_as; });
  if (has_prompt && !are_calls_final_) {
    take_problem(
        {"info", std::string(kGenerationProblem), 1,
         "The model seems to generate, so the calls and gaps of regions are those of one prompt plus "
         "one decoded token."});
  }
  if (folded > 0 && !are_calls_final_) {
    take_problem({"info", "changing sizes", folded,
                  "Some regions change their shapes from call to call. The usual size of each stands for all "
                  "its calls. `fusescope show RUN sizes` lists the others, and --all-sizes times them."});
  }
  are_calls_final_ = true;
  for (Region& region : run_.regions) {
    std::set<std::int64_t> ranks;
    for (auto& [path, file] : files_) {
      if (file.rank && file.regions.contains(region.id)) ranks.insert(*file.rank);
    }
    region.ranks.assign(ranks.begin(), ranks.end());
  }
  news_.regions = run_.regions;
}

void Capture::publish_step() {
  std::ranges::copy(run_.kernel_profiles, std::back_inserter(news_.kernel_profiles));
  news_.trials = run_.trials;
}

void Capture::grant_device() {
  if (std::exchange(has_device_, true)) return;
  std::ofstream(spool_.parent_path() / "quiet").close();
  last_heard_ = std::chrono::steady_clock::now();
}

void Capture::take_step_message(const std::string& event, const Json& message) {
  if (event.starts_with("epilogue_")) {
    in_epilogue_ = event == "epilogue_begins";
    news_.facts.push_back(whole_step_fact(!in_epilogue_));
    in_epilogue_ ? publish_regions() : publish_step();
  } else if (event == "awaited") {
    awaited_ = message.at("profiles").get<std::vector<KernelProfile>>();
  } else if (event == "real_step") {
    Run traced = read_run(message.at("run").get<std::string>());
    has_real_step_ = true;
    news_.append(std::move(traced));
  } else if (event == "trial") {
    if (trial_.is_null() || message.at("result").at("rank") < trial_.at("rank"))
      trial_ = message.at("result");
  } else if (event == "compiling" || event == "progress") {
    is_compiling_ = event == "compiling";
  } else if (event == "wants_device") {
    wants_device_ = true;
  } else if (event == "releases_device") {
    wants_device_ = has_device_ = false;
  } else if (event == "trials") {
    for (const Json& trial : message.at("trials")) run_.trials.push_back(trial);
  } else if (event == "profile") {
    const KernelProfile& profile = run_.kernel_profiles.emplace_back(message.at("profile"));
    std::erase_if(awaited_, [&](const KernelProfile& entry) { return entry.name == profile.name; });
  }
}

void Capture::take(const Json& message, SpoolFile& file) {
  const std::string event = message.at("event");
  last_heard_ = std::chrono::steady_clock::now();
  if (event == "interpreter" && !interpreter_) {
    interpreter_ = {message.at("executable"), message.at("environment")};
    free_gpu_bytes_ = message.at("free_gpu_bytes").get<std::optional<std::int64_t>>();
    take_fact(interpreter_fact(interpreter_->executable));
  } else if (event == "rank") {
    file.rank = message.at("rank");
    local_ranks_ = message.at("local_ranks");
  } else if (event == "facts") {
    for (const Json& fact : message.at("facts")) take_fact(fact);
  } else if (event == "region") {
    Region region = message.at("region");
    file.regions.insert(region.id);
    if (std::ranges::count(run_.regions, region.id, &Region::id) == 0)
      run_.regions.push_back(std::move(region));
  } else if (event == "calls") {
    message.at("calls").get_to(file.calls.last_step = {});
  } else if (event == "round") {
    file.calls.rounds.push_back({message.at("step"), message.at("regions")});
    first_round_regions_ = first_round_regions_.value_or(run_.regions.size());
  } else if (event == "problem") {
    take_problem(message.at("problem"));
  } else if (event == "notice") {
    if (notices_.insert(message.at("message")).second) observer_.on_notice(message.at("message"));
  } else if (event == "stopped") {
    stopped_by_us_ = true;
  } else if (event == "traced") {
    stopped_by_us_ = was_traced_to_end_ = true;
  } else if (event == "awaits_kill") {
    file.awaits_kill = true;
  } else if (event == "failed") {
    failure_ = message.at("message");
  } else {
    take_step_message(event, message);
  }
}

void Capture::finish(const std::optional<ProcessExit>& exit) {
  finished_ = true;
  exit_ = exit;
  if (failure_) throw MeasureError(*failure_);
  publish_writes();
  const std::optional<std::string> refusal = process_ ? process_->refusal() : std::nullopt;
  if (refusal && !stopped_by_us_ && !exit->succeeded) throw InputError(*refusal);
  if (refusal) take_problem({"warning", "not diverted", 1, *refusal});
  const bool has_failed = exit && !exit->succeeded && !in_epilogue_;
  const bool was_being_traced =
      stopped_by_us_ ? traces_after_capture_ && !was_traced_to_end_ : has_real_step_;
  if (has_failed && was_being_traced) {
    take_problem(
        {"warning", "script failed", 1,
         fmt::format(
             "The command failed with {} before its real step was traced in full. Its own message is above.",
             exit->description)});
  } else if (has_failed && !stopped_by_us_) {
    throw MeasureError(
        fmt::format("The command failed with {}, so nothing was recorded. Its own message is above; check "
                    "that it runs without "
                    "fusescope.",
                    exit->description));
  }
  if (run_.regions.empty() && needs_regions_ && has_real_step_) {
    take_problem({"warning", "no regions", 1,
                  "No fusion region was found, so the run has only the real step. The model holds only views "
                  "and library calls, such as matmul, or could not be traced."});
  } else if (run_.regions.empty() && needs_regions_) {
    throw MeasureError(interpreter_ ? "The code ran, but no fusion region was found in it: it holds only "
                                      "views and library calls, such as "
                                      "matmul, or could not be traced. TORCH_LOGS=graph_breaks says which. "
                                      "`fusescope trace` needs no regions."
                                    : "The command did no tensor work that fusescope can see. Capture sees "
                                      "compiled functions, nn.Module "
                                      "calls and nvFuser definitions. For a bare function, call "
                                      "fusescope.record(fn, *args) from Python.");
  }
  if (in_epilogue_ && awaited_.empty() && run_.kernel_profiles.empty()) {
    awaited_.push_back({"step eager", std::string(kStepContext), std::string(kEager)});
  }
  for (KernelProfile& profile : awaited_) {
    profile.status = "the script's process ended first" + (exit ? ", with " + exit->description : "");
    run_.kernel_profiles.push_back(std::move(profile));
  }
  publish_regions();
  if (in_epilogue_) publish_step();
}

}  // namespace fusescope
