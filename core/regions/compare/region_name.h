#pragma once

#include <string>

#include "core/model/run.h"

namespace fusescope {

// Something to call it by, as "LlamaAttention: rotary, backward". Two regions may have the same.
[[nodiscard]] std::string region_name(const Region& region);

}  // namespace fusescope
