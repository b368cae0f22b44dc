#pragma once

#include <optional>

#include "core/model/trace.h"

namespace fusescope {

// Recording ops and frames slows the host, and so invents idle time. This moves those of `detail` onto the
// clock of `timeline`, which has the same steps with nothing but API calls and launches. Empty if they did
// not launch the same kernels. Both get their scopes sorted.
[[nodiscard]] std::optional<Trace> retimed(Trace& detail, Trace& timeline);

}  // namespace fusescope
