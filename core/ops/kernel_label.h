#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace fusescope {

// Without its return type, namespaces and arguments.
[[nodiscard]] std::string function_name(std::string_view kernel);

// A short name for a demangled kernel: no namespaces, arguments or template noise.
[[nodiscard]] std::string kernel_label(std::string_view name);

// Each name's label. Where different names have the same, it is followed by the words in which they differ,
// as in "elementwise_kernel<add> [BFloat16]".
[[nodiscard]] std::vector<std::string> distinct_labels(const std::vector<std::string_view>& names);

}  // namespace fusescope
