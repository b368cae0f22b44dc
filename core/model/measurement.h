#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/model/provider.h"
#include "core/model/shared_text.h"
#include "core/model/status.h"
#include "core/model/warp_work.h"

namespace fusescope {

// Kinds of series. The first two hold device time.
inline constexpr std::string_view kCold = "cold";
inline constexpr std::string_view kWarm = "warm";
inline constexpr std::string_view kWall = "wall";
// Cold calls with a timer around each kernel, for devices that have no tracer.
inline constexpr std::string_view kColdParts = "cold_parts";

inline constexpr double kMostWaitShare = 0.1;

// What a region or kernel reads from one buffer, or writes to it.
struct Traffic {
  std::string tensor;
  std::string access;  // "read" or "write"
  SharedText layout;
  std::int64_t bytes = 0;
  std::int64_t low_bytes = 0;  // Below `bytes` where the addresses depend on data.
};

struct Clocks {
  std::int64_t sm_mhz = 0;
  std::int64_t memory_mhz = 0;
  std::int64_t throttle_reasons = 0;  // NVML's bit mask

  // By a power cap, a hardware slowdown, heat or a power brake
  [[nodiscard]] bool is_throttled() const {
    return (throttle_reasons & (0x4 | 0x8 | 0x20 | 0x40 | 0x80)) != 0;
  }
};

// One launch within a call.
struct Kernel {
  SharedText name;   // Often hundreds of bytes, and held by a trace, its kernels and its ops
  std::string kind;  // "kernel", "copy", "memset" or "host"
  std::optional<std::string> grid;
  std::optional<std::string> block;
  std::optional<std::int64_t> registers;
  std::optional<std::int64_t> shared_bytes;
  std::optional<std::int64_t> spills;
  std::optional<std::string> segment;
  std::optional<std::string> config;
  std::optional<std::int64_t> measured_bytes;
  std::vector<Traffic> traffic;  // Empty where the bytes are unknown.
  std::optional<WarpWork> warp;
};

struct Sample {
  double duration_ns = 0;  // Per call
  std::int64_t round = 0;
  std::optional<std::string> rejected;  // Why the sample does not count
  std::optional<Clocks> clocks;
  std::vector<std::int64_t> kernel_ns;  // In the order of Measurement::kernels
  std::optional<double> issue_ns;       // Wall samples: until the host had queued the call
  std::optional<double> busy_ns;        // Traced samples: the time in which any kernel ran
};

struct Series {
  std::string kind;
  std::string stopped_on;  // "precision", "time" or "count"
  std::int64_t calls_per_sample = 1;
  std::vector<Sample> samples;

  [[nodiscard]] std::vector<double> valid_durations_ns() const;
};

// A Triton kernel under one of the configurations that the autotuner had to choose from.
struct Candidate {
  Kernel kernel;
  bool chosen = false;
  std::vector<double> samples_ns;  // Cold
};

// One provider on one region.
struct Measurement {
  std::string region;
  std::string provider;
  Status status;
  bool checked = false;
  std::optional<std::string> program;
  std::optional<std::int64_t> peak_memory_bytes;
  std::optional<bool> settled;            // Whether warm-up reached a steady time
  std::optional<double> core_wait_share;  // Of the sampling time, how long a thread waited for a core
  std::optional<double> gpu_wait_share;  // Of the probes between series, how long other processes had the GPU
  std::vector<Kernel> kernels;
  std::vector<Series> series;
  std::vector<Candidate> candidates;
  std::optional<std::string> counters_refused;  // Why counters were asked for in vain
  std::optional<std::string> error;             // The whole text of the exception behind the status

  [[nodiscard]] bool ok() const { return status.ok(); }
  // Whether other programs took enough of the cores to spoil what the host's clock measured.
  [[nodiscard]] bool was_crowded() const { return core_wait_share > kMostWaitShare; }
  // Whether they took enough of the GPU to spoil every time.
  [[nodiscard]] bool shared_gpu() const { return gpu_wait_share > kMostWaitShare; }
  [[nodiscard]] std::int64_t top_sm_mhz() const;  // 0 if no clock was read
  [[nodiscard]] const Series* find_series(std::string_view kind) const;
  // Empty for a failed measurement, so that no figure can come from one.
  [[nodiscard]] std::vector<double> valid_durations_ns(std::string_view kind) const;
};

// Of a kernel's grid or block. Empty unless the text is three sizes that a launch can have.
using Extents = std::array<std::int64_t, 3>;
[[nodiscard]] std::optional<Extents> extents_of(const std::optional<std::string>& text);

[[nodiscard]] std::optional<std::int64_t> total_bytes(const std::vector<Traffic>& traffic);
[[nodiscard]] std::optional<std::int64_t> total_low_bytes(const std::vector<Traffic>& traffic);

}  // namespace fusescope
