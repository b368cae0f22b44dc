#include "core/launch/script.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <boost/algorithm/string/join.hpp>
#include <csignal>
#include <fstream>

#include "core/launch/divert/filter.h"
#include "core/launch/divert/programs.h"
#include "core/model/error.h"
#include "core/model/strings.h"
#include "core/system/kill.h"

namespace fusescope {
namespace fs = std::filesystem;

namespace {

using namespace std::chrono_literals;

constexpr const char* kAgentVariable = "FUSESCOPE_AGENT";
constexpr const char* kInheritLibrary = "libfusescope_inherit.so";
constexpr const char* kDivertLibrary = "libfusescope_divert.so";

std::vector<std::string> command_to_run(const ScriptOptions& options) {
  std::vector<std::string> command = options.command;
  if (!command.front().ends_with(".py")) return command;
  if (!fs::is_regular_file(command.front()) || access(command.front().c_str(), R_OK) != 0)
    throw InputError(fmt::format("The script {} is missing or unreadable. Check its path.", command.front()));
  command.insert(command.begin(), options.python);
  return command;
}

void refuse_if_not_divertible(const std::string& program) {
  if (divert::hands_work_to_others(program))
    throw InputError(foreign_launcher_text(fs::path(program).filename()));
  divert::search_for_program(program, std::getenv("PATH"), [&](const divert::Path& path) {
    if (access(path.c_str(), X_OK) != 0) return false;
    if (divert::is_statically_linked(path)) throw InputError(static_program_text(program));
    return true;
  });
}

// The loader splits its list at spaces and colons.
bool can_preload_from(const fs::path& folder) {
  return folder.string().find_first_of(" :") == std::string::npos;
}

void preload(Environment& environment, const fs::path& folder, const std::vector<const char*>& libraries) {
  std::vector<std::string> paths;
  for (const char* library : libraries) {
    if (!fs::exists(paths.emplace_back(folder / library))) {
      throw InputError(
          fmt::format("{} is missing. Install fusescope with pip, or run scripts/setup.", paths.back()));
    }
  }
  const std::string& ours = environment["FUSESCOPE_PRELOAD"] = boost::join(paths, ":");
  std::string& all = environment["LD_PRELOAD"];
  all = all.empty() ? ours : all + ":" + ours;
}

fs::path folder_to_preload_from(const Workspace& workspace) {
  fs::path native = workspace.package() / "_native";
  if (can_preload_from(native)) return native;
  for (const fs::path& folder : {workspace.folder(), workspace.memory_folder()}) {
    if (folder.empty() || !can_preload_from(folder)) continue;
    fs::create_directory_symlink(native, folder / "native");
    return folder / "native";
  }
  throw InputError(
      "The script's writes cannot be diverted. Point TMPDIR at a folder without a space in its path.");
}

// An allocation-free step between fork and exec. From here on, only the library can change files.
int install_filter() { return static_cast<int>(-divert::Filter::install()); }

std::optional<std::string> why_torch_runs_without_agent(pid_t pid) {
  std::ifstream maps(fmt::format("/proc/{}/maps", pid));
  bool has_torch = false;
  for (std::string line; !has_torch && std::getline(maps, line);)
    has_torch = line.ends_with("/libtorch_cpu.so");
  if (!has_torch) return std::nullopt;
  std::ifstream words(fmt::format("/proc/{}/cmdline", pid));
  std::string program;
  std::getline(words, program, '\0');
  for (std::string word; std::getline(words, word, '\0') && word.starts_with('-');) {
    if (const std::size_t flag = word.find_first_of("IES");
        flag != std::string::npos && !word.starts_with("--")) {
      return fmt::format(
          "{} was started with -{}, under which Python loads nothing from PYTHONPATH at its start. "
          "Leave that flag out.",
          program, word[flag]);
    }
  }
  return fmt::format(
      "{} has loaded torch, but has not run fusescope's sitecustomize.py from PYTHONPATH. That needs "
      "an ordinary Python, 3.10 or later.",
      program);
}

}  // namespace

Script::Script(const ScriptOptions& options, const Workspace& workspace, const Json& agent_settings,
               bool is_shown)
    : workspace_(workspace), scratch_(workspace, options.keep_writes) {
  const std::vector<std::string> command = command_to_run(options);
  refuse_if_not_divertible(command.front());
  Environment environment = workspace.for_child(current_environment());
  environment[kAgentVariable] = json_text(agent_settings);
  // Otherwise a set of words has another order in each start, and so has a vocabulary that is made of it.
  environment.try_emplace("PYTHONHASHSEED", "0");
  environment[divert::kStateVariable] = scratch_.state_file();
  preload(environment, folder_to_preload_from(workspace), {kInheritLibrary, kDivertLibrary});
  // Standard output is for results. A background process that reads a terminal would be stopped for good.
  const Descriptor nothing(open("/dev/null", O_RDONLY | O_CLOEXEC));
  const int input = !is_shown || isatty(STDIN_FILENO) != 0 ? nothing.get() : STDIN_FILENO;
  const Descriptor output(
      !is_shown ? open((workspace.folder() / "log").c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600)
                : fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, 0));
  process_ = std::make_unique<Process>(
      command, environment,
      std::map<int, int>{{STDIN_FILENO, input}, {STDOUT_FILENO, output.get()}, {STDERR_FILENO, output.get()}},
      fmt::format("{}={}", kAgentVariable, json_text(agent_settings)),
      Confinement{install_filter,
                  "This system does not allow the seccomp filter that keeps the script from "
                  "changing your files, so the script was not started"});
}

std::optional<ProcessExit> Script::poll() {
  std::optional<ProcessExit> exit = process_->poll();
  was_stopped_by_filter_ = exit && exit->signal == SIGSYS;
  try {
    scratch_.check_room();
    check_agent(exit.has_value());
  } catch (const MeasureError&) {
    kill();
    throw;
  }
  return exit;
}

// A launcher that lacks the agent gets some time to start a process that has it.
void Script::check_agent(bool has_ended) {
  if (has_agent_ || (has_agent_ = fs::exists(workspace_.folder() / "agent"))) return;
  const auto now = std::chrono::steady_clock::now();
  if (why_without_agent_ && (has_ended || now >= next_look_))
    throw MeasureError("fusescope cannot watch the script, so it was stopped: " + *why_without_agent_);
  if (now < next_look_) return;
  for (const pid_t pid : find_processes({.variable = workspace_.mark()})) {
    if (!why_without_agent_) why_without_agent_ = why_torch_runs_without_agent(pid);
  }
  next_look_ = now + (why_without_agent_ ? 10s : 250ms);
}

std::optional<std::string> Script::refusal() const {
  const std::optional<std::string> noted = scratch_.refusal();
  return noted || !was_stopped_by_filter_ ? noted : static_program_text("");
}

std::string Script::last_error() const {
  constexpr std::size_t kLongestLine = 300;
  std::ifstream file(workspace_.folder() / "log");
  std::string last;
  for (std::string line; std::getline(file, line);) {
    if (contains_any(line, {"Error: ", "Exception: "}) && !contains(line, "ChildFailedError"))
      last = shortened(trimmed(line), kLongestLine);
  }
  return last;
}

void become_script(const ScriptOptions& options, const Json& agent_settings) {
  Environment environment = with_agent(current_environment(), options.package);
  environment[kAgentVariable] = json_text(agent_settings);
  // Only a wrapper can lose our variables before Python has read them.
  if (const fs::path native = fs::absolute(options.package) / "_native";
      !options.command.front().ends_with(".py") && can_preload_from(native))
    preload(environment, native, {kInheritLibrary});
  become(command_to_run(options), environment);
}

}  // namespace fusescope
