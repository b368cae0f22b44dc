#pragma once

#include <QPlainTextEdit>

namespace fusescope::ui {

// Read-only Python, C++ or CUDA, highlighted.
[[nodiscard]] QPlainTextEdit* make_code_view(const QString& name);

}  // namespace fusescope::ui
