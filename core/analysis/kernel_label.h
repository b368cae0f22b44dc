#pragma once

#include <string>
#include <string_view>

namespace fusescope {

// A short name for a demangled kernel: no namespaces, arguments or template noise.
[[nodiscard]] std::string kernel_label(std::string_view name);

}  // namespace fusescope
