#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

namespace fusescope {

inline constexpr std::string_view kSizeListForms =
    "Write sizes (1000, 2^20, 2^20+1), doubling ranges (2^12..2^31) or ranges with a step (256..4096:256) or "
    "a "
    "factor (10..10000:x10), with commas between them.";

// The sizes in the order given, each once. A range may descend. Throws InputError, naming the forms.
[[nodiscard]] std::vector<std::int64_t> parse_sizes(std::string_view list);

}  // namespace fusescope
