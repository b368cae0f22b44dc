#include "core/capi/functions.h"

namespace fusescope {

Functions host_functions() { return {}; }

}  // namespace fusescope
