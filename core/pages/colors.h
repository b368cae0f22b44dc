#pragma once

#include <string_view>

#include "core/model/real_step.h"

// One thing has one colour in every picture.
namespace fusescope {

[[nodiscard]] std::string_view work_color(WorkKind kind);
[[nodiscard]] std::string_view phase_color(Phase phase);
[[nodiscard]] std::string_view cause_color(Cause cause);

}  // namespace fusescope
