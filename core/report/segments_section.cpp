#include "core/report/sections.h"

namespace fusescope {

Section segments_section(const Run& /*run*/) { return {}; }

}  // namespace fusescope
