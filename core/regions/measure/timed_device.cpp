#include "core/regions/measure/timed_device.h"

#include <chrono>
#include <utility>

#include "core/model/error.h"

namespace fusescope {
namespace {

class HostTimer final : public CallTimer {
 public:
  explicit HostTimer(TimedDevice& device) : device_(device) {}

  void begin() override {
    device_.synchronize();
    start_ = std::chrono::steady_clock::now();
  }

  void end() override {
    const double issue_ns = elapsed_ns();
    device_.synchronize();
    calls_.push_back({.sample = {.duration_ns = elapsed_ns(), .issue_ns = issue_ns}});
  }

  std::vector<TimedCall> collect() override { return std::exchange(calls_, {}); }

 private:
  [[nodiscard]] double elapsed_ns() const {
    return std::chrono::duration<double, std::nano>(std::chrono::steady_clock::now() - start_).count();
  }

  TimedDevice& device_;
  std::chrono::steady_clock::time_point start_;
  std::vector<TimedCall> calls_;
};

}  // namespace

std::vector<std::int64_t> TimedDevice::count_dram_bytes(const Workload& /*workload*/,
                                                        std::size_t /*kernels*/) {
  throw MeasureError("hardware counters need an NVIDIA GPU");
}

std::unique_ptr<CallTimer> TimedDevice::start_host_timer() { return std::make_unique<HostTimer>(*this); }

}  // namespace fusescope
