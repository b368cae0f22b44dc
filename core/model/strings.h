#pragma once

#include <cmath>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

// Letters and digits are those of ASCII. Boost and fmt do the work, but stay out of this much-used header.
namespace fusescope {

[[nodiscard]] inline bool is_digit(char c) { return c >= '0' && c <= '9'; }
[[nodiscard]] inline bool is_word_character(char c) {
  return is_digit(c) || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_';
}
[[nodiscard]] inline bool contains(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}
[[nodiscard]] bool contains_any(std::string_view text, std::initializer_list<std::string_view> parts);

[[nodiscard]] std::string_view trimmed(std::string_view text);
[[nodiscard]] std::string lower_case(std::string_view text);
[[nodiscard]] std::vector<std::string_view> split(std::string_view text, char separator);
// At runs of white space.
[[nodiscard]] std::vector<std::string_view> split_words(std::string_view text);
[[nodiscard]] std::string joined(const std::vector<std::string>& parts, std::string_view separator);
// Ends in "..." if it was longer than `most_bytes`, and never cuts a character in two.
[[nodiscard]] std::string shortened(std::string_view text, std::size_t most_bytes);
// "1 kernel", "2 kernels".
[[nodiscard]] std::string counted(std::int64_t count, std::string_view noun);

// Empty unless the whole text is one finite number.
[[nodiscard]] std::optional<double> parse_number(std::string_view text);
// Empty beyond 2^53, where doubles skip integers.
[[nodiscard]] inline std::optional<std::int64_t> as_integer(std::optional<double> number) {
  return number && std::abs(*number) <= 0x1p53 ? std::optional(static_cast<std::int64_t>(std::round(*number)))
                                               : std::nullopt;
}

}  // namespace fusescope
