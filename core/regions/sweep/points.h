#pragma once

#include <string>
#include <vector>

#include "core/model/run.h"

namespace fusescope {

// Takes "cold", "warm" or "both". Throws InputError for anything else.
[[nodiscard]] std::vector<std::string> caches_of(std::string_view choice);

// One point for each cache state. The series is the measurement's provider.
[[nodiscard]] std::vector<SweepPoint> points_of(const Measurement& measurement, double x,
                                                std::optional<std::int64_t> bytes,
                                                const std::vector<std::string>& caches);

// `wanted`, with a number if the run has a sweep of that name already.
[[nodiscard]] std::string unused_sweep_name(const Run& run, const std::string& wanted);

// The status of a point that needs more memory than is free.
[[nodiscard]] std::optional<Status> lack_of_memory(double needed_bytes,
                                                   std::optional<std::int64_t> free_bytes);

}  // namespace fusescope
