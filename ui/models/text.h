#pragma once

#include <QString>
#include <string_view>

namespace fusescope::ui {

[[nodiscard]] inline QString to_qt(std::string_view text) {
  return QString::fromUtf8(text.data(), static_cast<qsizetype>(text.size()));
}

// Qt takes whatever looks like markup in a tooltip for markup.
[[nodiscard]] inline QString as_tip(std::string_view plain) {
  return plain.empty() ? QString()
                       : "<span>" + to_qt(plain).toHtmlEscaped().replace('\n', "<br>") + "</span>";
}

}  // namespace fusescope::ui
