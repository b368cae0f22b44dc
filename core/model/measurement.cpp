#include "core/model/measurement.h"

#include <algorithm>

#include "core/model/strings.h"

namespace fusescope {
namespace {

std::optional<std::int64_t> total(const std::vector<Traffic>& traffic, std::int64_t Traffic::*member) {
  if (traffic.empty()) return std::nullopt;
  std::int64_t sum = 0;
  for (const Traffic& entry : traffic) sum += entry.*member;
  return sum;
}

}  // namespace

std::vector<double> Series::valid_durations_ns() const {
  std::vector<double> durations;
  durations.reserve(samples.size());
  for (const Sample& sample : samples) {
    if (!sample.rejected) durations.push_back(sample.duration_ns);
  }
  return durations;
}

const Series* Measurement::find_series(std::string_view kind) const {
  const auto found = std::ranges::find(series, kind, &Series::kind);
  return found == series.end() ? nullptr : &*found;
}

std::vector<double> Measurement::valid_durations_ns(std::string_view kind) const {
  const Series* found = find_series(kind);
  return ok() && found != nullptr ? found->valid_durations_ns() : std::vector<double>{};
}

std::optional<Extents> extents_of(const std::optional<std::string>& text) {
  const std::vector<std::string_view> parts = text ? split(*text, ',') : std::vector<std::string_view>{};
  Extents extents{};
  if (parts.size() != extents.size()) return std::nullopt;
  double all = 1;
  for (std::size_t axis = 0; axis < extents.size(); ++axis) {
    extents.at(axis) = as_integer(parse_number(trimmed(parts[axis]))).value_or(0);
    all *= static_cast<double>(extents.at(axis));
    if (extents.at(axis) < 1 || all > 0x1p48) return std::nullopt;
  }
  return extents;
}

std::optional<std::int64_t> total_bytes(const std::vector<Traffic>& traffic) {
  return total(traffic, &Traffic::bytes);
}

std::optional<std::int64_t> total_low_bytes(const std::vector<Traffic>& traffic) {
  return total(traffic, &Traffic::low_bytes);
}

std::int64_t Measurement::top_sm_mhz() const {
  std::int64_t top_mhz = 0;
  for (const Series& own : series) {
    for (const Sample& sample : own.samples)
      top_mhz = std::max(top_mhz, sample.clocks.value_or(Clocks{}).sm_mhz);
  }
  return top_mhz;
}

}  // namespace fusescope
