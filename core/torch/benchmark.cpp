#include <c10/core/DeviceGuard.h>
#include <fusescope/benchmark.h>
#include <torch/csrc/profiler/orchestration/observer.h>
#include <torch/cuda.h>

#include <cmath>

#include "core/model/error.h"
#include "core/ops/kernel_label.h"
#include "core/regions/compare/kernel_figures.h"
#include "core/regions/measure/devices.h"
#include "core/regions/measure/sampler.h"
#include "core/stats/quantile.h"
#include "core/torch/arguments.h"
#include "core/views/views.h"

namespace fusescope {
namespace {

using Function = std::function<void(Args&, Kwargs&)>;

constexpr std::string_view kFunctionName = "function";

SamplerOptions sampler_options(const BenchmarkOptions& options) {
  const auto is_positive = [](double value) { return std::isfinite(value) && value > 0; };
  if (!is_positive(options.precision) || !is_positive(options.time_cap_s.value_or(1))) {
    throw ArgumentError("precision and time_cap_s must be finite and above 0.");
  }
  return {.precision = options.precision, .time_cap_s = options.time_cap_s};
}

// The index in "type:index", if there is one.
std::optional<int> index_in(const std::string& id) {
  constexpr std::size_t kMostDigits = 4;
  const std::size_t colon = id.find(':');
  if (colon == std::string::npos) return std::nullopt;
  const std::string digits = id.substr(colon + 1);
  if (digits.empty() || digits.size() > kMostDigits ||
      digits.find_first_not_of("0123456789") != digits.npos) {
    throw ArgumentError(
        c10::str("'", id, "' is not a device. Write a type and an optional index, as in cuda:0."));
  }
  return std::stoi(digits);
}

// Empty if `id` is not a CUDA device.
std::optional<c10::Device> gpu_named(const std::string& id) {
  const std::optional<int> index = index_in(id);
  if (id != "cuda" && !id.starts_with("cuda:")) return std::nullopt;
  const int gpus = static_cast<int>(static_cast<unsigned char>(torch::cuda::device_count()));
  if (index.value_or(0) >= gpus) {
    throw ArgumentError(
        c10::str("device is ", id, ", but torch sees ", gpus == 0 ? "no GPU" : c10::str("only ", gpus), "."));
  }
  if (!index) return c10::impl::getDeviceGuardImpl(c10::kCUDA)->getDevice();
  return c10::Device(c10::kCUDA, static_cast<c10::DeviceIndex>(*index));
}

Measurement measure(TimedDevice& device, const Function& fn, FreshArguments& fresh,
                    const SamplerOptions& options) {
  Workload workload{.run = [&](std::int64_t calls) {
    for (std::int64_t call = 0; call < calls; ++call) fn(fresh.args, fresh.kwargs);
  }};
  workload.run(1);
  if (!fresh.changed()) {
    Measurement measurement = std::move(sample(device, {workload}, options).front());
    // If only a later call changed the arguments, these samples are of other inputs.
    if (!fresh.changed()) return measurement;
  }
  workload.restore = [&] { fresh.restore(); };
  return std::move(sample(device, {workload}, options).front());
}

// Kernels and problems come from the code behind the views, so that they mean the same everywhere.
Run run_of(const Device& device, Measurement measurement) {
  measurement.region = measurement.provider = kFunctionName;
  measurement.checked = true;  // There is no reference to be checked against.
  return {.devices = {device},
          .regions = {{.id = measurement.region, .device = device.id, .calls = 1}},
          .measurements = {std::move(measurement)}};
}

std::vector<BenchmarkKernel> kernels_of(const Run& run) {
  std::vector<BenchmarkKernel> kernels;
  for (const KernelFigures& row : kernel_figures(run)) {
    kernels.push_back({.name = row.kernel->name,
                       .label = kernel_label(row.kernel->name),
                       .count = row.count,
                       .total_us = row.total_us,
                       .median_us = row.median_us,
                       .registers = row.kernel->registers,
                       .spills = row.kernel->spills,
                       .shared_bytes = row.kernel->shared_bytes,
                       .grid = row.kernel->grid,
                       .block = row.kernel->block});
  }
  return kernels;
}

std::vector<BenchmarkProblem> problems_of(const Run& run) {
  const Table table = problems_view(run);
  std::vector<BenchmarkProblem> problems;
  for (std::size_t row = 0; row < table.rows.size(); ++row) {
    const auto text = [&](std::string_view key) { return std::get<std::string>(table.at(row, key)); };
    problems.push_back(
        {text("severity"), text("kind"), std::get<std::int64_t>(table.at(row, "count")), text("message")});
  }
  return problems;
}

std::map<SeriesKind, std::vector<double>> samples_us_of(const Measurement& measurement) {
  std::map<SeriesKind, std::vector<double>> samples_us;
  for (const auto& [kind, name] : {std::pair(SeriesKind::kCold, kCold), std::pair(SeriesKind::kWarm, kWarm),
                                   std::pair(SeriesKind::kWall, kWall)}) {
    for (const double duration_ns : measurement.valid_durations_ns(name)) {
      samples_us[kind].push_back(duration_ns / 1000);
    }
  }
  return samples_us;
}

}  // namespace

double BenchmarkResult::quantile_us(double share, std::optional<SeriesKind> series) const {
  if (std::isnan(share) || share < 0 || share > 1) throw ArgumentError("Give a share from 0 to 1.");
  const auto found = series ? samples_us.find(*series) : samples_us.begin();
  if (found == samples_us.end() || found->second.empty()) {
    throw ArgumentError(
        "The result has no such series. Cold samples need a device that can flush its cache.");
  }
  return *quantile(found->second, share);
}

std::map<double, double> BenchmarkResult::quantiles_us() const {
  return {{0.2, quantile_us(0.2)}, {0.5, quantile_us(0.5)}, {0.8, quantile_us(0.8)}};
}

BenchmarkResult benchmark(const Function& fn, const Args& args, const Kwargs& kwargs,
                          const std::optional<DeviceId>& device, const BenchmarkOptions& options) {
  const SamplerOptions stopping_rule = sampler_options(options);
  std::string id = device ? device->text : infer_device(args, kwargs).str();
  const std::optional<c10::Device> gpu = gpu_named(id);
  if (gpu) {
    id = gpu->str();
    if (torch::profiler::impl::profilerEnabled()) {
      throw TimingError("torch's profiler is running and holds CUPTI. Stop it before you measure.");
    }
  }
  // The sampler makes the timed GPU current. This gives the caller's back.
  const c10::OptionalDeviceGuard guard(gpu);

  // The core's exception types are hidden in this library, so callers could not catch them by type.
  try {
    TimedDevice& timed = find_timed_device(id);
    FreshArguments fresh(args, kwargs);
    const Run run = run_of(timed.info(), measure(timed, fn, fresh, stopping_rule));
    const Measurement& measurement = run.measurements.front();
    if (!measurement.ok())
      throw TimingError("The function could not be timed: " + measurement.status.text() + ".");
    return {id, samples_us_of(measurement), kernels_of(run), problems_of(run)};
  } catch (const InputError& error) {
    throw ArgumentError(error.what());
  } catch (const Error& error) {
    throw TimingError(error.what());
  }
}

BenchmarkResult benchmark(const std::function<void(Args&)>& fn, const Args& args, const Kwargs& kwargs,
                          const std::optional<DeviceId>& device, const BenchmarkOptions& options) {
  if (!kwargs.empty()) {
    throw ArgumentError(
        "kwargs were given, but the function takes none. Give it a second parameter, Kwargs&.");
  }
  return benchmark([&](Args& stack, Kwargs&) { fn(stack); }, args, kwargs, device, options);
}

void register_device(const std::string& type, std::function<void(int)> synchronize,
                     std::function<void(int)> flush_cache) {
  if (type.empty() || type.find(':') != std::string::npos || !synchronize) {
    throw ArgumentError("register_device needs a device type without an index, and a synchronize function.");
  }
  register_device_type(type, std::move(synchronize), std::move(flush_cache));
}

}  // namespace fusescope
