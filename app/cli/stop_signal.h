#pragma once

#include <functional>

namespace fusescope::cli {

// From now on Ctrl-C and its kin no longer end the process, but make the result return true.
[[nodiscard]] std::function<bool()> watch_for_stop();
// They end it again.
void stop_watching();

}  // namespace fusescope::cli
