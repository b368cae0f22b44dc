#include "core/system/kill.h"

#include <unistd.h>

#include <csignal>
#include <filesystem>
#include <fstream>
#include <functional>
#include <sstream>
#include <thread>

namespace fusescope {
namespace {

struct ProcessStatus {
  pid_t pid = 0;
  std::string name;
  char state = 'Z';
  pid_t parent = 0;
  pid_t group = 0;
};

ProcessStatus status_in(const std::filesystem::path& folder) {
  ProcessStatus status;
  std::string line;
  std::getline(std::ifstream(folder / "stat"), line);
  const std::size_t open = line.find('(');
  const std::size_t close = line.rfind(')');
  if (close == std::string::npos) return status;
  status.name = line.substr(open + 1, close - open - 1);
  std::istringstream(line.substr(0, open) + line.substr(close + 1)) >> status.pid >> status.state >>
      status.parent >> status.group;
  return status;
}

// One may start another meanwhile, and a large one takes a while to die.
void kill_all(const std::function<bool(const ProcessStatus&)>& is_target) {
  constexpr int kMostRounds = 500;
  constexpr int kLinkerRounds = 200;
  bool is_any_left = true;
  for (int round = 0; is_any_left && round < kMostRounds; ++round) {
    if (round > 0) std::this_thread::sleep_for(std::chrono::milliseconds(10));
    is_any_left = false;
    std::error_code ignored;
    for (const auto& entry : std::filesystem::directory_iterator("/proc", ignored)) {
      const ProcessStatus process = status_in(entry.path());
      if (process.state == 'Z' || process.pid == getpid() || !is_target(process)) continue;
      const bool is_linker = process.name == "ld" || process.name.starts_with("ld.");
      is_any_left |= (is_linker && round < kLinkerRounds) || kill(process.pid, SIGKILL) == 0;
    }
  }
}

}  // namespace

void kill_process_group(pid_t group) {
  kill_all([group](const ProcessStatus& process) { return process.group == group; });
  killpg(group, SIGKILL);
}

void kill_processes_with(const std::string& variable) {
  kill_all([&](const ProcessStatus& process) {
    std::ifstream environment("/proc/" + std::to_string(process.pid) + "/environ");
    for (std::string entry; std::getline(environment, entry, '\0');) {
      if (entry == variable) return true;
    }
    return false;
  });
}

}  // namespace fusescope
