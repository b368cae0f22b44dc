#pragma once

#include <QImage>
#include <QWidget>
#include <functional>
#include <string>

#include "core/system/output_file.h"

namespace fusescope::ui {

// Asks where to, and has the window's session write it. `content` runs on a pool thread.
void save_as(QWidget* asker, const std::string& name, const QString& extension,
             std::function<std::string()> content);

[[nodiscard]] std::string png_bytes(const QImage& image);
// Where png_bytes go. They carry a mark, so that they may replace their like.
[[nodiscard]] OutputFile png_file(const std::filesystem::path& path);

}  // namespace fusescope::ui
