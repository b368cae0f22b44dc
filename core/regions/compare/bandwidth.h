#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/model/run.h"

namespace fusescope {

struct Bandwidth {
  std::optional<std::int64_t> bytes;
  std::optional<std::int64_t> low_bytes;
  std::optional<double> gb_per_s;
  std::optional<double> peak_percent;  // Never clamped
  std::optional<double> copy_percent;  // Cold figures only
  std::optional<std::string> note;     // Why the figures need care
};

[[nodiscard]] Bandwidth bandwidth_of(const Run& run, const Device* device,
                                     const std::vector<Traffic>& traffic, std::optional<double> time_us,
                                     bool cold);

}  // namespace fusescope
