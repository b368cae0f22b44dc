#include "core/report/sections.h"

namespace fusescope {

Section sweeps_section(const Run& /*run*/) { return {}; }

}  // namespace fusescope
