#pragma once

#include <optional>
#include <string_view>

#include "core/model/real_step.h"

namespace fusescope {

// From the maker's data sheet, without sparsity. Empty for a device that is not listed.
[[nodiscard]] std::optional<Peaks> nominal_peaks(std::string_view device_name);

// Whether a kernel that works on float32 uses tensor cores, going by its name.
[[nodiscard]] bool uses_tf32(std::string_view kernel);

}  // namespace fusescope
