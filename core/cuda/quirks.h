#pragma once

#include <array>
#include <chrono>
#include <span>
#include <string_view>

// What differs between GPUs and systems, decided from CUPTI's replies alone, so that it is tested without
// them.
namespace fusescope::cuda {

// The metrics for bytes read and written, among a chip's counters. Throws MeasureError if it has none.
[[nodiscard]] std::array<const char*, 2> dram_metrics(std::span<const char* const> counters);

struct SystemClocks {
  std::string_view kernel_release;
  std::chrono::nanoseconds time_of_day;
  std::chrono::nanoseconds monotonic_raw;
};

// CUPTI's own clock is the time of day, or on WSL the raw monotonic one. torch.profiler replaces it with the
// processor's tick count.
[[nodiscard]] bool is_cuptis_own_clock(std::chrono::nanoseconds timestamp, const SystemClocks& clocks);

}  // namespace fusescope::cuda
