#include "core/system/process.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstring>
#include <system_error>
#include <utility>

#include "core/model/error.h"
#include "core/system/kill.h"

namespace fusescope {
namespace {

// posix_spawn cannot tie a child's life to its parent's, hence fork. Only async-signal-safe calls here.
[[noreturn]] void become_child(char* const* arguments, char* const* variables,
                               std::map<int, int>& descriptors, int (*confine)(), int error_pipe) {
  constexpr int kAboveTargets = 16;
  error_pipe = fcntl(error_pipe, F_DUPFD_CLOEXEC, kAboveTargets);
  setpgid(0, 0);
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  // A background group that writes to a terminal may otherwise be stopped.
  static_cast<void>(std::signal(SIGTTOU, SIG_IGN));
  for (auto& [target, source] : descriptors) source = fcntl(source, F_DUPFD_CLOEXEC, kAboveTargets);
  for (const auto& [target, source] : descriptors) dup2(source, target);
  int error = confine != nullptr ? -confine() : 0;
  if (error == 0) {
    execvpe(arguments[0], arguments, variables);
    error = errno;
  }
  static_cast<void>(!write(error_pipe, &error, sizeof error));
  _exit(127);
}

ProcessExit describe(int status) {
  if (WIFEXITED(status))
    return {WEXITSTATUS(status) == 0, fmt::format("exit status {}", WEXITSTATUS(status))};
  return {false, fmt::format("signal {} ({})", WTERMSIG(status), sigdescr_np(WTERMSIG(status))),
          WTERMSIG(status)};
}

std::vector<std::string> variables_of(const Environment& environment) {
  std::vector<std::string> variables;
  for (const auto& [name, value] : environment) variables.push_back(fmt::format("{}={}", name, value));
  return variables;
}

[[noreturn]] void fail_to_run(const std::string& program, int error) {
  throw InputError(fmt::format("Cannot run '{}': {}. Give a Python script, or a command on the PATH.",
                               program, std::generic_category().message(error)));
}

}  // namespace

void become(std::vector<std::string> command, const Environment& environment) {
  std::vector<std::string> variables = variables_of(environment);
  execvpe(command.front().c_str(), c_strings(command).data(), c_strings(variables).data());
  fail_to_run(command.front(), errno);
}

std::vector<char*> c_strings(std::vector<std::string>& strings) {
  std::vector<char*> pointers;
  pointers.reserve(strings.size() + 1);
  for (std::string& text : strings) pointers.push_back(text.data());
  pointers.push_back(nullptr);
  return pointers;
}

Environment current_environment() {
  Environment environment;
  for (char** variable = environ; *variable != nullptr; ++variable) {
    const std::string_view entry = *variable;
    const std::size_t equals = entry.find('=');
    environment.emplace(entry.substr(0, equals), entry.substr(equals + 1));
  }
  return environment;
}

Descriptor::Descriptor(int descriptor) : descriptor_(descriptor) {
  if (descriptor < 0) throw std::system_error(errno, std::generic_category(), "Cannot open a file");
}

Descriptor::~Descriptor() { close(descriptor_); }

Process::Process(const std::vector<std::string>& command, const Environment& environment,
                 const std::map<int, int>& descriptors, std::string mark, const Confinement& confinement)
    : mark_(std::move(mark)) {
  std::vector<std::string> arguments = command;
  std::vector<std::string> variables = variables_of(environment);
  const std::vector<char*> argument_pointers = c_strings(arguments);
  const std::vector<char*> variable_pointers = c_strings(variables);
  std::map<int, int> child_descriptors = descriptors;

  std::array<int, 2> error_pipe{-1, -1};
  static_cast<void>(!pipe2(error_pipe.data(), O_CLOEXEC));
  const Descriptor errors(error_pipe[0]);
  {
    const Descriptor childs_end(error_pipe[1]);
    pid_ = fork();
    if (pid_ < 0) throw std::system_error(errno, std::generic_category(), "Cannot start a process");
    if (pid_ == 0)
      become_child(argument_pointers.data(), variable_pointers.data(), child_descriptors, confinement.enter,
                   childs_end.get());
  }
  int error = 0;
  if (read(errors.get(), &error, sizeof error) > 0) {
    kill();
    if (error < 0)
      throw InputError(fmt::format("{} ({}).", confinement.refusal, std::generic_category().message(-error)));
    fail_to_run(command.front(), error);
  }
}

Process::~Process() { kill(); }

std::optional<ProcessExit> Process::poll() {
  // Left unreaped until kill(), so that its id cannot pass to a stranger first.
  siginfo_t info{};
  if (!exit_ && waitid(P_PID, pid_, &info, WEXITED | WNOHANG | WNOWAIT) == 0 && info.si_pid != 0) kill();
  return exit_;
}

void Process::set_paused(bool is_paused) const {
  if (!exit_) killpg(pid_, is_paused ? SIGSTOP : SIGCONT);
}

ProcessExit Process::kill() {
  if (!exit_) {
    kill_processes({.group = pid_, .variable = mark_});
    int status = 0;
    while (waitpid(pid_, &status, 0) < 0 && errno == EINTR) {
    }
    exit_ = describe(status);
  }
  return *exit_;
}

}  // namespace fusescope
