#pragma once

#include <QImage>
#include <QPainter>

#include "core/pages/drawing.h"

namespace fusescope::ui {

// The one that core/pages fits its texts to.
[[nodiscard]] QFont drawing_font();
[[nodiscard]] QRectF rect_of(const DrawnBox& box);

// Paints what lies within `visible`. Text too small to read is left out.
void paint_drawing(QPainter& painter, const Drawing& drawing, const QColor& ink, const QRectF& visible);

// On white, at twice the size where that is not too large.
[[nodiscard]] QImage drawing_image(const Drawing& drawing);

}  // namespace fusescope::ui
