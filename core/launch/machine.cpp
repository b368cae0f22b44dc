#include "core/launch/machine.h"

#include <fmt/chrono.h>
#include <fmt/format.h>
#include <sched.h>
#include <sqlite3.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <algorithm>
#include <ctime>
#include <fstream>
#include <sstream>
#include <thread>

#include "core/model/error.h"
#include "core/model/strings.h"
#include "core/system/free_memory.h"
#include "core/system/process.h"
#include "core/system/shell.h"

namespace fusescope {
namespace {

double memory_gb() { return static_cast<double>(sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE)) / 1e9; }

// The variables that steer compilers. Those that name places may hold passwords, and change no code.
std::string compiler_flags() {
  std::vector<std::string> flags;
  for (const auto& [name, value] : current_environment()) {
    const bool steers = name.starts_with("TORCHINDUCTOR_") || name.starts_with("NVFUSER_") ||
                        name.starts_with("TRITON_") || name == "NVIDIA_TF32_OVERRIDE";
    if (steers && !contains_any(name, {"DIR", "PATH", "CACHE", "REDIS", "URL", "HOST", "KEY", "TOKEN",
                                       "SECRET", "PASS"}))
      flags.push_back(name + "=" + shell_word(value));
  }
  return flags.empty() ? "none" : joined(flags, " ");
}

double busy_core_s() {
  cpu_set_t cores;
  sched_getaffinity(0, sizeof cores, &cores);
  std::ifstream file("/proc/stat");
  double ticks = 0;
  for (std::string line; std::getline(file, line) && line.starts_with("cpu");) {
    std::size_t core = 0;
    double user = 0;
    double nice = 0;
    double system = 0;
    const bool is_one =
        !line.starts_with("cpu ") && std::istringstream(line.substr(3)) >> core >> user >> nice >> system;
    if (is_one && CPU_ISSET(core, &cores)) ticks += user + nice + system;
  }
  return ticks / static_cast<double>(sysconf(_SC_CLK_TCK));
}

}  // namespace

double busy_core_count() {
  constexpr std::chrono::duration<double> kLook{0.25};
  const double before_s = busy_core_s();
  std::this_thread::sleep_for(kLook);
  return (busy_core_s() - before_s) / kLook.count();
}

int room_for_starts(double host_bytes, double gpu_bytes, std::optional<std::int64_t> free_gpu_bytes) {
  constexpr double kCoresPerStart = 2;
  constexpr double kMemoryMargin = 2.5;  // Another compiler, or a capture, may need so much more.
  double starts = core_count() / kCoresPerStart;
  for (const auto& [bytes, free_bytes] :
       {std::pair{host_bytes, free_host_bytes()}, {gpu_bytes, free_gpu_bytes}}) {
    if (free_bytes && bytes > 0)
      starts = std::min(starts, static_cast<double>(*free_bytes) / (kMemoryMargin * bytes));
  }
  return std::max(1, static_cast<int>(starts));
}

int core_count() {
  cpu_set_t cores;
  sched_getaffinity(0, sizeof cores, &cores);
  return CPU_COUNT(&cores);
}

std::string command_text(const std::vector<std::string>& command) {
  std::vector<std::string> words;
  std::ranges::transform(command, std::back_inserter(words), shell_word);
  return fmt::format("{}", fmt::join(words, " "));
}

std::vector<Fact> recording_facts(const std::vector<std::string>& command) {
  utsname system{};
  uname(&system);
  return {{"run", "command", command_text(command)},
          {"run", "started", fmt::format("{:%FT%TZ}", fmt::gmtime(std::time(nullptr)))},
          {"run", "status", "recording"},
          {"machine", "system", fmt::format("{} {} {}", system.sysname, system.release, system.machine)},
          {"machine", "cores", std::to_string(core_count())},
          {"machine", "memory", fmt::format("{:.0f} GB", memory_gb())},
          {"machine", std::string(kFlagsFact), compiler_flags()},
          {"version", "fusescope", FUSESCOPE_VERSION},
          {"version", "sqlite", sqlite3_libversion()}};
}

void check_same_devices(const Run& run, const Run& addition) {
  for (const Device& device : addition.devices) {
    const Device* known = run.find_device(device.id);
    if (known == nullptr || known->name == device.name) continue;
    throw InputError(
        fmt::format("The run was made on {}, but {} is {} here. Record it again on this machine.",
                    known->name, device.id, device.name));
  }
}

// Half the cores leaves room for the script. Each worker also holds a GPU context, so their number is capped.
int worker_count_for(int cores, double free_gb) {
  constexpr double kGbPerWorker = 4;
  constexpr int kMostWorkers = 8;
  return std::clamp(std::min(cores / 2, static_cast<int>(free_gb / kGbPerWorker)), 1, kMostWorkers);
}

int default_worker_count(std::optional<std::int64_t> free_gpu_bytes) {
  const std::optional<std::int64_t> free_bytes = free_host_bytes();
  double free_gb = free_bytes ? static_cast<double>(*free_bytes) / 1e9 : memory_gb();
  if (free_gpu_bytes) free_gb = std::min(free_gb, static_cast<double>(*free_gpu_bytes) / 1e9);
  return worker_count_for(core_count(), free_gb);
}

}  // namespace fusescope
