#include <fmt/core.h>
#include <sched.h>

#include <algorithm>
#include <cstring>
#include <fstream>
#include <map>

#include "core/regions/measure/devices.h"
#include "core/regions/measure/sampler.h"
#include "core/stats/quantile.h"

// The loops use OpenMP to run on torch's own threads: that empties each core's private cache, and
// leaves the threads as awake as they would be inside a model.
namespace fusescope {
namespace {

constexpr std::int64_t kLineBytes = 64;
constexpr std::int64_t kMebibyte = std::int64_t{1} << 20U;

std::string model_name() {
  std::ifstream cpuinfo("/proc/cpuinfo");
  for (std::string line; std::getline(cpuinfo, line);) {
    if (line.starts_with("model name")) return line.substr(line.find(':') + 2);
  }
  return "CPU";
}

// All caches that this process can use, each counted once.
std::int64_t cache_bytes(const cpu_set_t& cores) {
  std::map<std::string, std::int64_t> kibibytes;
  for (int core = 0; core < CPU_SETSIZE; ++core) {
    for (int index = 2; CPU_ISSET(core, &cores) && index < 5; ++index) {
      const std::string folder = fmt::format("/sys/devices/system/cpu/cpu{}/cache/index{}/", core, index);
      std::string sharers;
      std::ifstream(folder + "shared_cpu_list") >> sharers;
      std::ifstream(folder + "size") >> kibibytes[fmt::format("{}:{}", index, sharers)];
    }
  }
  std::int64_t bytes = 0;
  for (const auto& [cache, size] : kibibytes) bytes += size * 1024;
  return bytes > 0 ? bytes : 64 * kMebibyte;  // Some sandboxes hide /sys.
}

void copy_in_parallel(const std::vector<char>& from, std::vector<char>& to) {
  constexpr std::int64_t kChunkBytes = std::int64_t{128} * 1024;
  const std::int64_t bytes = std::ssize(from);
#pragma omp parallel for schedule(static) if (bytes > kChunkBytes)
  for (std::int64_t start = 0; start < bytes; start += kChunkBytes) {
    std::memcpy(to.data() + start, from.data() + start, std::min(kChunkBytes, bytes - start));
  }
}

class CpuDevice final : public TimedDevice {
 public:
  CpuDevice() {
    cpu_set_t cores;
    sched_getaffinity(0, sizeof cores, &cores);
    info_ = {.id = "cpu",
             .name = fmt::format("{}, {} cores", model_name(), CPU_COUNT(&cores)),
             .cache_bytes = cache_bytes(cores),
             .peak_basis = "measured copy",
             .floor_ns = 1000};
    flush_buffer_.assign(2 * info_.cache_bytes, 1);
  }

  Device info() override {
    if (!info_.peak_gb_per_s) {
      const std::int64_t bytes = std::clamp(8 * info_.cache_bytes, 256 * kMebibyte, 2048 * kMebibyte);
      info_.peak_gb_per_s = static_cast<double>(bytes) / *median(time_copy(*this, bytes));
    }
    return info_;
  }

  void synchronize() override {}
  [[nodiscard]] bool can_flush() const override { return true; }

  void flush_cache() override {
    const volatile char* const buffer = flush_buffer_.data();
    const std::int64_t bytes = std::ssize(flush_buffer_);
#pragma omp parallel for schedule(static)
    for (std::int64_t at = 0; at < bytes; at += kLineBytes) static_cast<void>(+buffer[at]);
  }

  std::optional<Workload> make_copy(std::int64_t bytes) override {
    const auto from = std::make_shared<std::vector<char>>((bytes + 1) / 2, 1);
    const auto to = std::make_shared<std::vector<char>>(from->size());
    return Workload{.run = [from, to](std::int64_t calls) {
      for (std::int64_t call = 0; call < calls; ++call) copy_in_parallel(*from, *to);
    }};
  }

 private:
  Device info_;
  std::vector<char> flush_buffer_;
};

}  // namespace

std::unique_ptr<TimedDevice> make_cpu_device() { return std::make_unique<CpuDevice>(); }

}  // namespace fusescope
