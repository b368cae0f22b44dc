#pragma once

#include "core/ops/traffic.h"
#include "core/regions/cut/definition.h"
#include "core/regions/segments/nvfuser_dump.h"

namespace fusescope {

// What each nvFuser segment that has a kernel of its own touches, by segment id. `arguments` are the
// fusion's tensor inputs. A segment with a tensor of unknown size has no accesses.
[[nodiscard]] std::map<std::string, std::vector<Access>> segment_accesses(
    const NvfuserDump& dump, const std::vector<TensorLayout>& arguments);

}  // namespace fusescope
