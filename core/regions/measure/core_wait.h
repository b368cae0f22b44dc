#pragma once

#include <chrono>
#include <map>
#include <optional>
#include <string>

namespace fusescope {

// Watches how long this process's threads stand ready without a core. Steady load from other programs can
// make a parallel region a thousand times slower, and just as steady.
class CoreWait {
 public:
  // The longest wait of any thread since construction, as a share of that time. Empty where Linux hides it.
  [[nodiscard]] std::optional<double> share(double paused_s = 0) const;

 private:
  [[nodiscard]] static std::map<std::string, double> waited_ns_by_thread();

  std::map<std::string, double> start_ns_ = waited_ns_by_thread();
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

}  // namespace fusescope
