#pragma once

#include <string_view>

#include "core/model/real_step.h"

// One thing has one colour in every picture.
namespace fusescope {

// Of one of kWorkKinds.
[[nodiscard]] std::string_view work_color(std::string_view kind);
[[nodiscard]] std::string_view phase_color(Phase phase);
[[nodiscard]] std::string_view cause_color(Cause cause);

}  // namespace fusescope
