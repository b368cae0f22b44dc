#pragma once

#include <QString>
#include <string_view>

namespace fusescope::ui {

[[nodiscard]] inline QString to_qt(std::string_view text) {
  return QString::fromUtf8(text.data(), static_cast<qsizetype>(text.size()));
}

// For tooltips and chart labels, where Qt takes whatever looks like markup for markup.
[[nodiscard]] inline QString as_rich_text(const QString& plain) {
  return "<span>" + plain.toHtmlEscaped().replace('\n', "<br>") + "</span>";
}

}  // namespace fusescope::ui
