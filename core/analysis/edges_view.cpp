#include "core/analysis/views.h"

namespace fusescope {

Table edges_view(const Run& /*run*/) { return {"edges"}; }

}  // namespace fusescope
