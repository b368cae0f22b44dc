#include "core/analysis/views.h"

namespace fusescope {

Table causes_view(const Run& /*run*/) { return {"causes"}; }

}  // namespace fusescope
