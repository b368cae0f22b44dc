#include "core/system/kill.h"

#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <csignal>
#include <filesystem>
#include <fstream>
#include <map>
#include <set>
#include <sstream>
#include <thread>
#include <vector>

namespace fusescope {
namespace {

using namespace std::chrono_literals;

struct ProcessStatus {
  pid_t pid = 0;
  std::string name;
  char state = 'Z';
  pid_t parent = 0;
  pid_t group = 0;

  [[nodiscard]] bool is_dead() const { return state == 'Z' || state == 'X'; }
  [[nodiscard]] bool is_linker() const { return name == "ld" || name.starts_with("ld."); }
};

std::filesystem::path folder_of_process(pid_t pid) { return "/proc/" + std::to_string(pid); }

// Of the processes or threads in `folder`, which come and go meanwhile.
std::vector<std::filesystem::path> entries_of(const std::filesystem::path& folder) {
  std::vector<std::filesystem::path> entries;
  std::error_code error;
  for (std::filesystem::directory_iterator entry(folder, error), last; !error && entry != last;
       entry.increment(error))
    entries.push_back(entry->path());
  return entries;
}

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

bool has_variable(pid_t pid, const std::string& variable) {
  std::ifstream environment(folder_of_process(pid) / "environ");
  for (std::string entry; std::getline(environment, entry, '\0');) {
    if (entry == variable) return true;
  }
  return false;
}

// Parents come before their children. `known` keeps those found, since an orphan may have no mark.
std::vector<ProcessStatus> find_targets(const KillTargets& targets, std::set<pid_t>& known) {
  std::map<pid_t, ProcessStatus> living;
  for (const std::filesystem::path& folder : entries_of("/proc")) {
    const ProcessStatus process = status_in(folder);
    if (!process.is_dead() && process.pid != getpid()) living[process.pid] = process;
  }
  std::erase_if(known, [&](pid_t pid) { return !living.contains(pid); });
  std::multimap<pid_t, pid_t> children;
  std::vector<pid_t> order;
  for (const auto& [pid, process] : living) {
    if (living.contains(process.parent)) {
      children.emplace(process.parent, pid);
    } else {
      order.push_back(pid);
    }
  }
  std::vector<ProcessStatus> found;
  for (std::size_t next = 0; next < order.size(); ++next) {
    const ProcessStatus& process = living.at(order[next]);
    const auto [first, last] = children.equal_range(process.pid);
    for (auto child = first; child != last; ++child) order.push_back(child->second);
    if (known.contains(process.pid) || known.contains(process.parent) ||
        (targets.group != 0 && process.group == targets.group) ||
        (!targets.variable.empty() && has_variable(process.pid, targets.variable))) {
      known.insert(process.pid);
      found.push_back(process);
    }
  }
  return found;
}

bool is_frozen(pid_t pid) {
  return std::ranges::all_of(entries_of(folder_of_process(pid) / "task"), [](const auto& folder) {
    const ProcessStatus thread = status_in(folder);
    return thread.is_dead() || thread.state == 'T' || thread.state == 't';
  });
}

// A parent can see its child stop, so it has to be still first. One that waits for a disk may never be.
void freeze(const KillTargets& targets, std::set<pid_t>& known) {
  const auto deadline = std::chrono::steady_clock::now() + 2s;
  const auto has_time = [&] { return std::chrono::steady_clock::now() < deadline; };
  for (bool was_any_running = true; was_any_running && has_time();) {
    was_any_running = false;
    std::set<pid_t> stopping;
    for (const ProcessStatus& process : find_targets(targets, known)) {
      if (process.is_linker() || is_frozen(process.pid)) continue;
      while (stopping.contains(process.parent) && !is_frozen(process.parent) && has_time())
        std::this_thread::sleep_for(1ms);
      if (kill(process.pid, SIGSTOP) != 0) continue;
      stopping.insert(process.pid);
      was_any_running = true;
    }
  }
}

}  // namespace

void kill_processes(const KillTargets& targets) {
  constexpr int kMostRounds = 500;
  constexpr int kLinkerRounds = 200;
  std::set<pid_t> known;
  freeze(targets, known);
  // One may have started another meanwhile, and a large one takes a while to die.
  bool is_any_left = !known.empty();
  for (int round = 0; is_any_left && round < kMostRounds; ++round) {
    if (round > 0) std::this_thread::sleep_for(10ms);
    is_any_left = false;
    // Children first: the kernel wakes a frozen group whose parent dies.
    const std::vector<ProcessStatus> processes = find_targets(targets, known);
    for (auto process = processes.rbegin(); process != processes.rend(); ++process)
      is_any_left |= (process->is_linker() && round < kLinkerRounds) || kill(process->pid, SIGKILL) == 0;
  }
  if (targets.group != 0) killpg(targets.group, SIGKILL);
}

std::vector<pid_t> find_processes(const KillTargets& targets) {
  std::set<pid_t> known;
  find_targets(targets, known);
  return {known.begin(), known.end()};
}

bool is_alive(pid_t pid) { return !status_in(folder_of_process(pid)).is_dead(); }

}  // namespace fusescope
