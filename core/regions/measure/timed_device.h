#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "core/model/run.h"
#include "core/regions/measure/workload.h"

namespace fusescope {

struct TimedCall {
  Sample sample;
  std::vector<Kernel> kernels;
};

// Times the work that is queued between begin() and end(). Both wait for the device.
class CallTimer {
 public:
  virtual ~CallTimer() = default;
  virtual void begin() = 0;
  virtual void end() = 0;
  // The calls since the last collect().
  [[nodiscard]] virtual std::vector<TimedCall> collect() = 0;
};

// What the sampler needs of a device. Only synchronize() and info() are required.
class TimedDevice {
 public:
  virtual ~TimedDevice() = default;
  [[nodiscard]] virtual Device info() = 0;
  virtual void synchronize() = 0;

  // Without a flush there are no cold samples.
  [[nodiscard]] virtual bool can_flush() const { return false; }
  virtual void flush_cache() {}
  // Whether the timer sees kernels. If not, device time is the duration of the call.
  [[nodiscard]] virtual bool traces_kernels() const { return false; }
  [[nodiscard]] virtual std::unique_ptr<CallTimer> start_timer() { return start_host_timer(); }
  // Lets no two kernels overlap, and is the more exact one for long kernels.
  [[nodiscard]] virtual std::unique_ptr<CallTimer> start_serial_timer() { return start_timer(); }
  [[nodiscard]] virtual std::optional<Clocks> read_clocks() { return std::nullopt; }
  // The share of the next few milliseconds that other processes take, on a device where they take turns.
  [[nodiscard]] virtual std::optional<double> probe_taken_share() { return std::nullopt; }
  // A copy that moves `bytes` in all. Empty if the device has none, or no room for it.
  [[nodiscard]] virtual std::optional<Workload> make_copy(std::int64_t /*bytes*/) { return std::nullopt; }
  // The measured DRAM bytes of each kernel of one cold call. Throws MeasureError with the reason if it
  // cannot.
  [[nodiscard]] virtual std::vector<std::int64_t> count_dram_bytes(const Workload& workload,
                                                                   std::size_t kernels);
  [[nodiscard]] virtual double default_time_cap_s() const { return 0.15; }
  // Called on the sampling thread before anything else.
  virtual void activate() {}

  // Times on the host's steady clock, with tracing off.
  [[nodiscard]] std::unique_ptr<CallTimer> start_host_timer();
};

}  // namespace fusescope
