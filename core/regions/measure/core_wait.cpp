#include "core/regions/measure/core_wait.h"

#include <algorithm>
#include <filesystem>
#include <fstream>

namespace fusescope {

std::map<std::string, double> CoreWait::waited_ns_by_thread() {
  std::map<std::string, double> waited_ns;
  std::error_code ignored;
  for (const auto& thread : std::filesystem::directory_iterator("/proc/self/task", ignored)) {
    double running_ns = 0;
    double waiting_ns = 0;
    if (std::ifstream(thread.path() / "schedstat") >> running_ns >> waiting_ns) {
      waited_ns[thread.path().filename()] = waiting_ns;
    }
  }
  return waited_ns;
}

std::optional<double> CoreWait::share(double paused_s) const {
  if (start_ns_.empty()) return std::nullopt;
  double longest_ns = 0;
  for (const auto& [thread, waited_ns] : waited_ns_by_thread()) {
    longest_ns = std::max(longest_ns, waited_ns - (start_ns_.contains(thread) ? start_ns_.at(thread) : 0));
  }
  const double watched_s = std::chrono::duration<double>(std::chrono::steady_clock::now() - start_).count();
  return longest_ns / 1e9 / (watched_s - paused_s);
}

}  // namespace fusescope
