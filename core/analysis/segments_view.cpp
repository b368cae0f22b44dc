#include "core/analysis/views.h"

namespace fusescope {

Table segments_view(const Run& /*run*/) { return {"segments"}; }

}  // namespace fusescope
