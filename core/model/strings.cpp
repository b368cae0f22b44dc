#include "core/model/strings.h"

#include <algorithm>
#include <charconv>
#include <cstring>

namespace fusescope {
namespace {

constexpr std::string_view kSpace = " \t\r\n";

}  // namespace

bool contains_any(std::string_view text, std::initializer_list<std::string_view> parts) {
  // On the long names of kernels, memmem takes half the time of find.
  return std::ranges::any_of(parts, [&](std::string_view part) {
    return part.empty() ||
           (!text.empty() && memmem(text.data(), text.size(), part.data(), part.size()) != nullptr);
  });
}

std::string_view trimmed(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of(kSpace), text.size()));
  return text.substr(0, text.find_last_not_of(kSpace) + 1);
}

std::string lower_case(std::string_view text) {
  std::string lower(text);
  for (char& c : lower) c = c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c;
  return lower;
}

std::vector<std::string_view> split(std::string_view text, char separator) {
  std::vector<std::string_view> parts;
  for (std::size_t end = 0; (end = text.find(separator)) != std::string_view::npos;
       text.remove_prefix(end + 1)) {
    parts.push_back(text.substr(0, end));
  }
  parts.push_back(text);
  return parts;
}

std::vector<std::string_view> split_words(std::string_view text) {
  std::vector<std::string_view> words;
  for (; !(text = trimmed(text)).empty(); text.remove_prefix(words.back().size())) {
    words.push_back(text.substr(0, text.find_first_of(kSpace)));
  }
  return words;
}

std::string joined(const std::vector<std::string>& parts, std::string_view separator) {
  std::string text;
  for (const std::string& part : parts) text.append(&part == parts.data() ? "" : separator).append(part);
  return text;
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
