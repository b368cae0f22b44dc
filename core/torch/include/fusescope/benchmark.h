#pragma once

#include <ATen/core/ivalue.h>

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <stdexcept>
#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

#define FUSESCOPE_TORCH_API __attribute__((visibility("default")))

// Times any function on any device, with the sampler that recordings use. Call it from one thread at a time.
namespace fusescope {

// The same types as torch::jit::Stack and torch::jit::Kwargs.
using Args = std::vector<c10::IValue>;
using Kwargs = std::unordered_map<std::string, c10::IValue>;

// The arguments, device or options are at fault.
class FUSESCOPE_TORCH_API ArgumentError : public std::invalid_argument {
 public:
  using std::invalid_argument::invalid_argument;
};

// The function ran, or could have, but no time that can be trusted came of it.
class FUSESCOPE_TORCH_API TimingError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// A device in any of its spellings. A string may name a registered type that torch does not know.
struct DeviceId {
  DeviceId(std::string name) : text(std::move(name)) {}
  DeviceId(const char* name) : text(name) {}
  DeviceId(c10::Device device) : text(device.str()) {}
  DeviceId(c10::DeviceType type) : DeviceId(c10::Device(type)) {}

  std::string text;
};

struct BenchmarkOptions {
  double precision = 0.01;           // Each series stops once its median is known to this share of itself,
  std::optional<double> time_cap_s;  // or after this long. The default depends on the device.
};

// Cold figures of one kernel, copy or memset. Launches alike in name, grid and block count as one.
struct BenchmarkKernel {
  std::string name;                 // Demangled, in full
  std::string label;                // Without namespaces and arguments
  std::int64_t count = 0;           // Launches per call
  std::optional<double> total_us;   // The median of all its launches in a call
  std::optional<double> median_us;  // Of one launch
  std::optional<std::int64_t> registers;
  std::optional<std::int64_t> spills;
  std::optional<std::int64_t> shared_bytes;
  std::optional<std::string> grid;
  std::optional<std::string> block;
};

// A reason to doubt the times: rejected samples, throttling and the like.
struct BenchmarkProblem {
  std::string severity;  // "warning" or "info"
  std::string kind;
  std::int64_t count = 0;
  std::string message;
};

// kCold and kWarm hold device time, with the cache flushed and not. kWall includes the host's work.
enum class SeriesKind { kCold, kWarm, kWall };

struct FUSESCOPE_TORCH_API BenchmarkResult {
  std::string device;
  // Valid samples, per call. A device that cannot flush its cache has no cold series.
  std::map<SeriesKind, std::vector<double>> samples_us;
  std::vector<BenchmarkKernel> kernels;  // Empty on a device without a tracer
  std::vector<BenchmarkProblem> problems;

  // By default of the cold series, or of the warm one where there is none.
  [[nodiscard]] double quantile_us(double share, std::optional<SeriesKind> series = std::nullopt) const;
  // At the shares 0.2, 0.5 and 0.8.
  [[nodiscard]] std::map<double, double> quantiles_us() const;
  [[nodiscard]] double median_us() const { return quantile_us(0.5); }
  [[nodiscard]] double wall_us() const { return quantile_us(0.5, SeriesKind::kWall); }
};

// The one device of the tensors among the arguments, at any depth of lists, tuples and dicts.
// Throws ArgumentError if there are several, or none.
[[nodiscard]] FUSESCOPE_TORCH_API c10::Device infer_device(const Args& args, const Kwargs& kwargs = {});

// Times `fn` on copies of the arguments. If it changes them, each call gets fresh ones, outside the timed
// part. Exceptions from `fn` pass through.
[[nodiscard]] FUSESCOPE_TORCH_API BenchmarkResult
benchmark(const std::function<void(Args&, Kwargs&)>& fn, const Args& args = {}, const Kwargs& kwargs = {},
          const std::optional<DeviceId>& device = std::nullopt, const BenchmarkOptions& options = {});

// For a function without keyword arguments. `kwargs` must be empty.
[[nodiscard]] FUSESCOPE_TORCH_API BenchmarkResult
benchmark(const std::function<void(Args&)>& fn, const Args& args = {}, const Kwargs& kwargs = {},
          const std::optional<DeviceId>& device = std::nullopt, const BenchmarkOptions& options = {});

// Adds a device type, or replaces one. It is timed on the host's clock, between calls of `synchronize`.
// Both functions get the device's index.
FUSESCOPE_TORCH_API void register_device(const std::string& type, std::function<void(int)> synchronize,
                                         std::function<void(int)> flush_cache = {});

}  // namespace fusescope
