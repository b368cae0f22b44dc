#include "core/report/markup.h"

#include "core/views/plain_text.h"

namespace fusescope {

std::string escaped(std::string_view text) {
  constexpr std::string_view kSpecial = "<>&\"'";
  std::string safe;
  for (const char c : printable_lines(text))
    kSpecial.find(c) == std::string_view::npos ? safe += c
                                               : safe += fmt::format("&#{};", static_cast<int>(c));
  return safe;
}

Markup attribute(const char* name, std::string_view value) {
  return value.empty() ? Markup{} : markup(R"( {}="{}")", name, value);
}

Markup attribute(const char* name, std::optional<std::size_t> value) {
  return attribute(name, value ? std::to_string(*value) : "");
}

}  // namespace fusescope
