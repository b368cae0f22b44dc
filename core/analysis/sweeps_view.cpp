#include "core/analysis/views.h"

namespace fusescope {

Table sweeps_view(const Run& /*run*/) { return {"sweeps"}; }

}  // namespace fusescope
