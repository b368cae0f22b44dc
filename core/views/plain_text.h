#pragma once

#include <string>
#include <string_view>
#include <vector>

// Text from a run or an imported file, made safe to show and measured as a terminal shows it.
namespace fusescope {

// One line that can neither steer a terminal, nor reorder its neighbours, nor make an SVG file invalid.
// Control characters become blanks. Direction controls, noncharacters and bytes that are not UTF-8 become
// U+FFFD, so that the reader sees that something was there.
[[nodiscard]] std::string printable(std::string_view text);
// The same, but it keeps line feeds and tabs.
[[nodiscard]] std::string printable_lines(std::string_view text);

// The rest take printable text. A Chinese character fills two columns, and an accent none.
[[nodiscard]] std::size_t columns_of(std::string_view text);
// With "..." for its middle, since paths and kernel names often differ only at their ends.
[[nodiscard]] std::string elided(std::string_view text, std::size_t most_columns);
// Broken at blanks, and inside a word only if that is longer than a line.
[[nodiscard]] std::vector<std::string> wrapped(std::string_view text, std::size_t most_columns);

}  // namespace fusescope
