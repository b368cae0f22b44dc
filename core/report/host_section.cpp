#include "core/report/sections.h"

namespace fusescope {

Section host_section(const Run& /*run*/) { return {}; }

}  // namespace fusescope
