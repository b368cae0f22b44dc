#include "core/regions/sweep/points.h"

#include <fmt/core.h>

#include <algorithm>

#include "core/model/error.h"

namespace fusescope {
namespace {

// The rest is left for the cache flush, the worker itself and other programs.
constexpr double kUsableShare = 0.8;

std::optional<std::string> doubt_about(const Measurement& measurement, const Series& series) {
  const bool is_host_timed =
      std::ranges::all_of(series.samples, [](const Sample& sample) { return !sample.busy_ns; });
  if (measurement.shared_gpu()) return "other programs took the GPU while it was timed";
  if (is_host_timed && measurement.was_crowded()) return "other programs took the cores while it was timed";
  if (std::ranges::any_of(series.samples, [](const Sample& sample) {
        return sample.clocks && sample.clocks->is_throttled();
      }))
    return "the GPU throttled while it was timed";
  return std::nullopt;
}

}  // namespace

std::vector<std::string> caches_of(std::string_view choice) {
  if (choice == "both") return {std::string(kCold), std::string(kWarm)};
  if (choice == kCold || choice == kWarm) return {std::string(choice)};
  throw InputError(fmt::format("There is no cache state '{}'. Choose cold, warm or both.", choice));
}

std::vector<SweepPoint> points_of(const Measurement& measurement, double x, std::optional<std::int64_t> bytes,
                                  const std::vector<std::string>& caches) {
  std::vector<SweepPoint> points;
  for (const std::string& cache : caches) {
    SweepPoint& point = points.emplace_back(SweepPoint{measurement.provider, cache, x, measurement.status,
                                                       bytes, measurement.valid_durations_ns(cache)});
    if (!measurement.ok()) continue;
    const Series* series = measurement.find_series(cache);
    if (series == nullptr) {
      point.status = Status::skipped("this device cannot flush its cache");
      continue;
    }
    if (!measurement.kernels.empty()) point.kernels = std::ssize(measurement.kernels);
    point.note = doubt_about(measurement, *series);
  }
  return points;
}

std::string unused_sweep_name(const Run& run, const std::string& wanted) {
  std::string name = wanted;
  for (int number = 2; std::ranges::count(run.sweeps, name, &Sweep::name) > 0; ++number) {
    name = fmt::format("{} ({})", wanted, number);
  }
  return name;
}

std::optional<Status> lack_of_memory(double needed_bytes, std::optional<std::int64_t> free_bytes) {
  if (!free_bytes || needed_bytes <= kUsableShare * static_cast<double>(*free_bytes)) return std::nullopt;
  return Status::skipped(fmt::format("it needs about {:.1f} GB of memory, and {:.1f} GB are free",
                                     needed_bytes / 1e9, static_cast<double>(*free_bytes) / 1e9));
}

}  // namespace fusescope
