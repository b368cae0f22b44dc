#pragma once

#include <vector>

#include "core/model/run.h"

namespace fusescope {

// The command, the time, and what this machine is.
[[nodiscard]] std::vector<Fact> recording_facts(const std::vector<std::string>& command);

[[nodiscard]] int default_worker_count();

// Throws InputError if `addition` comes from other hardware, whose figures would be set against the wrong
// peak.
void check_same_devices(const Run& run, const Run& addition);

}  // namespace fusescope
