#include "core/regions/compare/bandwidth.h"

#include <fmt/format.h>

#include "core/regions/compare/comparison.h"

namespace fusescope {
namespace {

// Even an empty kernel takes about a microsecond, so a transfer this short at peak is mostly start-up.
constexpr double kLeastTransferUs = 1;
// A few gathered rows beside large plain tensors leave the figure as good as exact.
constexpr double kNotableRange = 0.01;

std::optional<std::string> note_on(const Bandwidth& bandwidth, const Device& device) {
  const auto bytes = static_cast<double>(*bandwidth.bytes);
  std::vector<std::string> notes;
  if (device.peak_gb_per_s && bytes / 1000 / *device.peak_gb_per_s < kLeastTransferUs) {
    notes.emplace_back("too small for bandwidth to mean anything");
  } else if (static_cast<double>(*bandwidth.low_bytes) < bytes * (1 - kNotableRange)) {
    notes.emplace_back("at most: the bytes are known only as a range");
  }
  if (bandwidth.peak_percent > 100) {
    const double uncached_share = 1 - static_cast<double>(device.cache_bytes) / bytes;
    const bool cache_explains_it = *bandwidth.peak_percent * uncached_share <= 100;
    notes.emplace_back(
        cache_explains_it ? "above peak: some of the data stays in the cache"
        : device.peak_basis == "nominal"
            ? "above peak: the code touches fewer bytes than the model charges"
            : "above peak: this mix of reads and writes is quicker than the copy that set the peak");
  }
  if (notes.empty()) return std::nullopt;
  return fmt::format("{}", fmt::join(notes, "; "));
}

}  // namespace

Bandwidth bandwidth_of(const Run& run, const Device* device, const std::vector<Traffic>& traffic,
                       std::optional<double> time_us, bool cold) {
  Bandwidth bandwidth{.bytes = total_bytes(traffic), .low_bytes = total_low_bytes(traffic)};
  if (!bandwidth.bytes || !time_us || *time_us <= 0) return bandwidth;
  bandwidth.gb_per_s = static_cast<double>(*bandwidth.bytes) / *time_us / 1000;
  if (device == nullptr) return bandwidth;
  if (device->peak_gb_per_s) bandwidth.peak_percent = 100 * *bandwidth.gb_per_s / *device->peak_gb_per_s;
  if (const auto same_size_us = copy_us(run, device->id, bandwidth.bytes); same_size_us && cold) {
    bandwidth.copy_percent = 100 * *same_size_us / *time_us;
  }
  bandwidth.note = note_on(bandwidth, *device);
  return bandwidth;
}

}  // namespace fusescope
