#pragma once

#include <string_view>

#include "core/model/trace.h"

namespace fusescope {

// Reads torch.profiler's name for a Python call: "train.py(12): step", "<built-in function len>" or
// "nn.Module: Linear_3". Its paths are relative, so a library counts as the user's own code.
[[nodiscard]] Label python_label(std::string_view name);

}  // namespace fusescope
