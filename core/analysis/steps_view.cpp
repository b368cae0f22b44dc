#include "core/analysis/views.h"

namespace fusescope {

Table steps_view(const Run& /*run*/) { return {"steps"}; }

}  // namespace fusescope
