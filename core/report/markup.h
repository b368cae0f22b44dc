#pragma once

#include <fmt/core.h>

#include <optional>
#include <string>
#include <string_view>

// Text from a run reaches HTML or SVG only as an argument of markup(), which escapes it.
namespace fusescope {

struct Markup {
  std::string text;

  void operator+=(const Markup& more) { text += more.text; }
};

// Also made printable.
[[nodiscard]] std::string escaped(std::string_view text);
[[nodiscard]] inline std::string_view escaped(const Markup& safe) { return safe.text; }
[[nodiscard]] auto escaped(const auto& number) requires std::is_arithmetic_v<std::decay_t<decltype(number)>> {
  return number;
}

[[nodiscard]] Markup markup(const char* pattern, const auto&... arguments) {
  return {fmt::format(fmt::runtime(pattern), escaped(arguments)...)};
}

// Both give nothing for an empty value.
[[nodiscard]] Markup attribute(const char* name, std::string_view value);
[[nodiscard]] Markup attribute(const char* name, std::optional<std::size_t> value);

}  // namespace fusescope
