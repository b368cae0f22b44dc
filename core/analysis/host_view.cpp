#include "core/analysis/views.h"

namespace fusescope {

Table host_view(const Run& /*run*/) { return {"host"}; }

}  // namespace fusescope
