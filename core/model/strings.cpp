#include "core/model/strings.h"

#include <fmt/format.h>

#include <algorithm>
#include <boost/algorithm/string/split.hpp>
#include <boost/algorithm/string/trim.hpp>
#include <charconv>
#include <cstring>
#include <locale>

namespace fusescope {
namespace {

bool is_white_space(char c) { return c == ' ' || c == '\t' || c == '\r' || c == '\n'; }

}  // namespace

bool contains_any(std::string_view text, std::initializer_list<std::string_view> parts) {
  // On the long names of kernels, memmem takes half the time of find.
  return std::ranges::any_of(parts, [&](std::string_view part) {
    return part.empty() ||
           (!text.empty() && memmem(text.data(), text.size(), part.data(), part.size()) != nullptr);
  });
}

std::string_view trimmed(std::string_view text) { return boost::trim_copy_if(text, is_white_space); }

std::string lower_case(std::string_view text) {
  static const auto& kLetters = std::use_facet<std::ctype<char>>(std::locale::classic());
  std::string lower(text);
  kLetters.tolower(lower.data(), lower.data() + lower.size());
  return lower;
}

std::vector<std::string_view> split(std::string_view text, char separator) {
  std::vector<std::string_view> parts;
  return boost::split(parts, text, [separator](char c) { return c == separator; });
}

std::vector<std::string_view> split_words(std::string_view text) {
  std::vector<std::string_view> words;
  std::erase(boost::split(words, text, is_white_space, boost::token_compress_on), "");
  return words;
}

std::string joined(const std::vector<std::string>& parts, std::string_view separator) {
  return fmt::to_string(fmt::join(parts, separator));
}

std::string shortened(std::string_view text, std::size_t most_bytes) {
  constexpr std::string_view kEllipsis = "...";
  if (text.size() <= most_bytes) return std::string(text);
  if (most_bytes <= kEllipsis.size()) return "";
  std::size_t end = most_bytes - kEllipsis.size();
  while (end > 0 && (static_cast<unsigned char>(text[end]) & 0xC0U) == 0x80U) --end;
  return std::string(text.substr(0, end)).append(kEllipsis);
}

std::string counted(std::int64_t count, std::string_view noun) {
  return std::to_string(count) + " " + std::string(noun) + (count == 1 ? "" : "s");
}

std::optional<double> parse_number(std::string_view text) {
  double value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  const bool is_whole = error == std::errc{} && end == text.data() + text.size();
  return is_whole && std::isfinite(value) ? std::optional(value) : std::nullopt;
}

}  // namespace fusescope
