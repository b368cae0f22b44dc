#pragma once

#include "core/import/readers.h"
#include "core/model/json.h"

namespace fusescope {

// Makes sweeps of the entries of NVBench's or pytest-benchmark's list. `header` has the file's other members.
// Returns how many entries were unreadable.
std::int64_t add_benchmarks(const Json& header, const std::vector<Json>& benchmarks, Imported& file);

}  // namespace fusescope
