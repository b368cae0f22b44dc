#include "core/views/plain_text.h"

#include <utf8proc.h>

#include <algorithm>

#include "core/model/strings.h"

namespace fusescope {
namespace {

struct Character {
  std::int32_t code = -1;  // Stays negative for a byte that is not UTF-8
  std::size_t bytes = 1;

  [[nodiscard]] std::size_t columns() const { return code < 0 ? 1 : utf8proc_charwidth(code); }
};

Character first_character(std::string_view text) {
  std::int32_t code = 0;
  const auto bytes =
      utf8proc_iterate(reinterpret_cast<const utf8proc_uint8_t*>(text.data()), std::ssize(text), &code);
  return bytes > 0 ? Character{code, static_cast<std::size_t>(bytes)} : Character{};
}

bool is_control(std::int32_t code) {
  const utf8proc_category_t category = utf8proc_category(code);
  return category == UTF8PROC_CATEGORY_CC || category == UTF8PROC_CATEGORY_ZL ||
         category == UTF8PROC_CATEGORY_ZP;
}

// Unicode's Bidi_Control, which utf8proc does not list.
bool is_direction_control(std::int32_t code) {
  return code == 0x61C || code == 0x200E || code == 0x200F || (code >= 0x202A && code <= 0x202E) ||
         (code >= 0x2066 && code <= 0x2069);
}

bool is_noncharacter(std::int32_t code) {
  return (code & 0xFFFE) == 0xFFFE || (code >= 0xFDD0 && code <= 0xFDEF);
}

std::string made_printable(std::string_view text, bool keeps_lines) {
  const auto is_plain = [keeps_lines](char c) {
    return (c >= ' ' && c <= '~') || (keeps_lines && (c == '\n' || c == '\t'));
  };
  std::string safe;
  safe.reserve(text.size());
  while (true) {
    const std::size_t plain = std::ranges::find_if_not(text, is_plain) - text.begin();
    safe += text.substr(0, plain);
    text.remove_prefix(plain);
    if (text.empty()) return safe;
    const auto [code, bytes] = first_character(text);
    if (code < 0 || is_direction_control(code) || is_noncharacter(code)) {
      safe += "\uFFFD";
    } else {
      safe += is_control(code) ? " " : text.substr(0, bytes);
    }
    text.remove_prefix(bytes);
  }
}

// The length of the longest start that fits.
std::size_t bytes_within(std::string_view text, std::size_t most_columns) {
  std::size_t bytes = 0;
  for (std::size_t columns = 0; bytes < text.size();) {
    const Character next = first_character(text.substr(bytes));
    columns += next.columns();
    if (columns > most_columns) break;
    bytes += next.bytes;
  }
  return bytes;
}

}  // namespace

std::string printable(std::string_view text) { return made_printable(text, false); }

std::string printable_lines(std::string_view text) { return made_printable(text, true); }

std::size_t columns_of(std::string_view text) {
  std::size_t columns = 0;
  while (!text.empty()) {
    const Character next = first_character(text);
    columns += next.columns();
    text.remove_prefix(next.bytes);
  }
  return columns;
}

std::string elided(std::string_view text, std::size_t most_columns) {
  constexpr std::string_view kDots = "...";
  const std::size_t columns = columns_of(text);
  if (columns <= most_columns) return std::string(text);
  if (most_columns <= kDots.size()) return std::string(kDots.substr(0, most_columns));
  const std::size_t kept = most_columns - kDots.size();
  std::string_view end = text.substr(bytes_within(text, columns - kept / 2));
  if (columns_of(end) > kept / 2) end.remove_prefix(first_character(end).bytes);
  return std::string(text.substr(0, bytes_within(text, kept - columns_of(end)))).append(kDots).append(end);
}

std::vector<std::string> wrapped(std::string_view text, std::size_t most_columns) {
  std::vector<std::string> lines;
  while (!(text = trimmed(text)).empty()) {
    std::size_t end = std::max(bytes_within(text, most_columns), first_character(text).bytes);
    if (end < text.size()) end = std::min(end, text.rfind(' ', end));
    lines.emplace_back(trimmed(text.substr(0, end)));
    text.remove_prefix(end);
  }
  return lines;
}

}  // namespace fusescope
