#include "core/launch/watched_script.h"

#include <fcntl.h>
#include <fmt/core.h>

#include <algorithm>
#include <fstream>
#include <sstream>

#include "core/model/error.h"
#include "core/store/reader.h"
#include "core/system/kill.h"

namespace fusescope {
namespace fs = std::filesystem;

namespace {

// A whole model compiles for much longer than one region.
constexpr double kStepTimeoutFactor = 6;
// For the other ranks to finish their step, once one has been stopped. They may be waiting for it.
constexpr double kRankGraceS = 30;

}  // namespace

WatchedScript::Sender::Sender(const fs::path& path)
    : descriptor(open(path.c_str(), O_RDONLY | O_CLOEXEC)), reader(descriptor.get()) {
  std::istringstream(path.stem().string()) >> pid;
}

WatchedScript::WatchedScript(const ScriptOptions& options, const Workspace& workspace, AgentTask task,
                             const RecordObserver& observer, const std::optional<fs::path>& spool)
    : observer_(observer),
      is_shown_(task.is_shown),
      patience_s_(kStepTimeoutFactor * options.timeout_s),
      spool_(spool.value_or(workspace.spool())) {
  task.settings["spool"] = spool_.string();
  task.settings["keeps_writes"] = !options.keep_writes.empty();
  if (!spool) script_ = std::make_unique<Script>(options, workspace, task.settings, is_shown_);
}

void WatchedScript::poll() {
  if (finished_) return;
  // Asked first, so that the files are read once more after the last write.
  std::optional<ProcessExit> exit = script_ ? script_->poll() : std::nullopt;
  read_messages();
  if (!exit && script_) exit = kill_if_due();
  if (exit || !script_) finish(exit);
}

void WatchedScript::interrupt() {
  if (finished_ || !script_) return;
  script_->kill();
  read_messages();
  news_.written = script_->written();
}

void WatchedScript::read_messages() {
  for (const fs::directory_entry& entry : fs::directory_iterator(spool_)) {
    Sender& sender = senders_.try_emplace(entry.path(), entry.path()).first->second;
    for (const Json& message : sender.reader.read_available()) take(message, sender);
  }
}

double WatchedScript::silent_s() const {
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - last_heard_).count();
}

std::optional<ProcessExit> WatchedScript::kill_if_due() {
  const auto awaits_kill = [](const auto& entry) { return entry.second.awaits_kill; };
  const auto has_reported = [](const auto& entry) {
    return entry.second.awaits_kill || !is_alive(entry.second.pid);
  };
  const auto ranks =
      std::ranges::count_if(senders_, [](const auto& entry) { return entry.second.rank.has_value(); });
  // Slurm does not say how many ranks share a command, but all have reported once they have met.
  const bool have_met = messages_.contains("gathered") || messages_.contains("handed_over");
  if (std::ranges::any_of(senders_, awaits_kill) &&
      (((have_met || ranks >= local_ranks_) && std::ranges::all_of(senders_, has_reported)) ||
       silent_s() >= kRankGraceS))
    return script_->kill();
  // A script may take any time to load its data, but not what we have asked of it.
  const bool works_for_us = has_device_ || (is_compiling_ && !wants_device_);
  if (!works_for_us || silent_s() < patience_s_) return std::nullopt;
  script_->kill();
  return ProcessExit{false, fmt::format("no progress for {:g} s; raise --timeout", patience_s_)};
}

void WatchedScript::notify(const std::string& text) {
  if (is_shown_ && notices_.insert(text).second) observer_.on_notice(text);
}

void WatchedScript::take_problem(const Problem& problem) {
  notify(problem.message);
  add_problem(news_.problems, problem);
}

void WatchedScript::grant_device() {
  if (std::exchange(has_device_, true)) return;
  std::ofstream(spool_.parent_path() / "quiet").close();
  last_heard_ = std::chrono::steady_clock::now();
  if (std::exchange(is_paused_, false)) script_->set_paused(false);
}

void WatchedScript::pause() {
  if (script_ && !std::exchange(is_paused_, true)) script_->set_paused(true);
}

Json WatchedScript::message(const std::string& event) const {
  return messages_.contains(event) ? messages_.at(event).second : Json();
}

void WatchedScript::take(const Json& message, Sender& sender) {
  const std::string event = message.at("event");
  last_heard_ = std::chrono::steady_clock::now();
  if (take_own(event, message, sender)) return;
  if (event == "interpreter" && !interpreter_) {
    interpreter_ = {message.at("executable"), message.at("environment")};
    free_gpu_bytes_ = message.at("free_gpu_bytes").get<std::optional<std::int64_t>>();
    news_.facts.push_back({"run", std::string(kInterpreterFact), interpreter_->executable});
  } else if (event == "rank") {
    sender.rank = message.at("rank");
    local_ranks_ = message.at("local_ranks");
  } else if (event == "facts") {
    news_.append({.facts = message.at("facts")});
  } else if (event == "problem") {
    take_problem(message.at("problem"));
  } else if (event == "notice") {
    notify(message.at("message"));
  } else if (event == "profile") {
    news_.kernel_profiles.push_back(message.at("profile"));
  } else if (event == "real_step") {
    for (const Json& run : message.at("runs")) news_.append(read_run(run.get<std::string>()));
  } else if (event == "compiling" || event == "progress") {
    is_compiling_ = event == "compiling";
  } else if (event == "wants_device" || event == "releases_device") {
    wants_device_ = event == "wants_device";
    has_device_ &= wants_device_;
  }
  is_done_ |= event == "done";
  sender.awaits_kill |= event == "awaits_kill";
  const std::int64_t rank = sender.rank.value_or(0);
  if (!messages_.contains(event) || rank <= messages_[event].first) messages_[event] = {rank, message};
}

void WatchedScript::finish(const std::optional<ProcessExit>& exit) {
  finished_ = true;
  if (messages_.contains("failed")) throw MeasureError(message("failed").at("message").get<std::string>());
  if (script_) {
    news_.written = script_->written();
    const std::optional<std::string> refusal = script_->refusal();
    if (!exit->succeeded && !is_done_) {
      if (refusal) throw InputError(*refusal);
      failure_ = script_->last_error().empty() ? exit->description : script_->last_error();
    }
    if (refusal) take_problem(warning("not diverted", *refusal));
  }
  on_end();
}

}  // namespace fusescope
