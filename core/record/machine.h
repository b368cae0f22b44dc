#pragma once

#include <vector>

#include "core/model/run.h"
#include "core/record/options.h"

namespace fusescope {

// The command, the time, and what this machine is.
[[nodiscard]] std::vector<Fact> recording_facts(const RecordOptions& options);

[[nodiscard]] int default_worker_count();

}  // namespace fusescope
