#pragma once

#include <optional>

#include "core/regions/measure/timed_device.h"

namespace fusescope {

// Watches how long the GPU runs other processes' work. CUPTI counts their turns into any kernel that they
// interrupt. NVML's list of processes would not do: idle ones are on it, and containers hide their ids.
class GpuWait {
 public:
  explicit GpuWait(TimedDevice& device) : device_(device) { probe(); }

  // Takes some milliseconds, so it belongs between series and not between samples.
  void probe() {
    if (const std::optional<double> taken = device_.probe_taken_share()) {
      shares_sum_ += *taken;
      ++probes_;
    }
  }

  // The mean of the probes. Empty on other devices.
  [[nodiscard]] std::optional<double> share() const {
    return probes_ > 0 ? std::optional(shares_sum_ / probes_) : std::nullopt;
  }

 private:
  TimedDevice& device_;
  double shares_sum_ = 0;
  int probes_ = 0;
};

}  // namespace fusescope
