#pragma once

#include <algorithm>
#include <array>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

// An enum that files or users know by name has a function `names_of(Enum)`, which gives them in order.
namespace fusescope {

template <typename... Texts>
constexpr auto name_list(const Texts&... names) {
  return std::array<std::string_view, sizeof...(Texts)>{names...};
}

template <typename Enum>
concept Named = std::is_enum_v<Enum> && requires {
  names_of(Enum{});
};

template <Named Enum>
inline constexpr std::size_t kCountOf = names_of(Enum{}).size();

template <Named Enum>
[[nodiscard]] constexpr std::string_view name_of(Enum value) {
  return names_of(value).at(static_cast<std::size_t>(value));
}

template <Named Enum>
[[nodiscard]] std::optional<Enum> named(std::string_view name) {
  const auto names = names_of(Enum{});
  const auto found = std::ranges::find(names, name);
  return found == names.end() ? std::nullopt : std::optional(static_cast<Enum>(found - names.begin()));
}

template <Named Enum>
[[nodiscard]] constexpr auto all_values() {
  std::array<Enum, kCountOf<Enum>> values{};
  for (std::size_t index = 0; index < values.size(); ++index) values.at(index) = static_cast<Enum>(index);
  return values;
}

template <Named Enum>
[[nodiscard]] std::vector<std::string> all_names() {
  const auto names = names_of(Enum{});
  return {names.begin(), names.end()};
}

}  // namespace fusescope
