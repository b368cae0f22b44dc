#pragma once

#include <QImage>
#include <QWidget>
#include <functional>
#include <string>

namespace fusescope::ui {

// Asks where to, and has the window's session write it. `content` runs on a pool thread.
void save_as(QWidget* asker, const std::string& name, const QString& extension,
             std::function<std::string()> content);

[[nodiscard]] std::string png_bytes(const QImage& image);

}  // namespace fusescope::ui
