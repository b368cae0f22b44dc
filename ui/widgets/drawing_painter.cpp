#include "ui/widgets/drawing_painter.h"

#include <QPainterPath>
#include <algorithm>
#include <cmath>

#include "ui/models/text.h"

namespace fusescope::ui {
namespace {

constexpr double kLeastReadableScale = 0.3;

QPointF point_of(DrawnPoint point) { return {point.x, point.y}; }

QColor color_of(std::string_view name, const QColor& ink, double opacity) {
  QColor color = name.empty() ? ink : QColor(to_qt(name));
  color.setAlphaF(static_cast<float>(opacity));
  return name == "none" ? Qt::transparent : color;
}

QPen pen_of(const QColor& color, double width, const std::vector<double>& dashes) {
  QPen pen(color, width, Qt::SolidLine, Qt::FlatCap);
  QList<qreal> pattern;
  for (const double pixels : dashes) pattern.push_back(pixels / width);
  if (!pattern.isEmpty()) pen.setDashPattern(pattern);
  return pen;
}

void paint_shape(QPainter& painter, const DrawnBox& box) {
  if (box.shape == Shape::kCircle) return painter.drawEllipse(rect_of(box));
  QPolygonF outline;
  for (const DrawnPoint corner : box.outline()) outline << point_of(corner);
  painter.drawPolygon(outline);
}

void paint_path(QPainter& painter, const DrawnPath& source, const QColor& ink, const QRectF& visible) {
  using Kind = DrawnPath::Kind;
  const std::vector<DrawnPoint>& points = source.points;
  if (points.empty()) return;
  QPainterPath path(point_of(points.front()));
  for (std::size_t index = 1; index < points.size(); ++index) {
    if (source.kind != Kind::kSpline) {
      path.lineTo(point_of(points[index]));
    } else if (index % 3 == 0) {
      path.cubicTo(point_of(points[index - 2]), point_of(points[index - 1]), point_of(points[index]));
    }
  }
  if (!path.controlPointRect().adjusted(-1, -1, 1, 1).intersects(visible)) return;
  if (source.kind == Kind::kOutline) path.closeSubpath();
  const QColor color = color_of(source.color, ink, source.opacity);
  source.kind == Kind::kArea ? painter.fillPath(path, color)
                             : painter.strokePath(path, pen_of(color, source.width, source.dashes));
}

}  // namespace

QFont drawing_font() {
  QFont font("DejaVu Sans Mono");
  font.setStyleHint(QFont::Monospace);
  font.setPixelSize(static_cast<int>(kFontPixels));
  font.setHintingPreference(QFont::PreferVerticalHinting);
  return font;
}

QRectF rect_of(const DrawnBox& box) { return {box.corner.x, box.corner.y, box.width, box.height}; }

void paint_drawing(QPainter& painter, const Drawing& drawing, const QColor& ink, const QRectF& visible) {
  const bool is_readable = painter.transform().m11() >= kLeastReadableScale;
  painter.setFont(drawing_font());
  painter.setRenderHint(QPainter::Antialiasing, is_readable);
  for (const DrawnPath& path : drawing.paths) paint_path(painter, path, ink, visible);
  for (const DrawnBox& box : drawing.boxes) {
    if (!rect_of(box).adjusted(-1, -1, 1, 1).intersects(visible)) continue;
    painter.setPen(color_of(box.color, ink, 1));
    painter.setBrush(color_of(box.color, ink, box.opacity));
    paint_shape(painter, box);
    painter.setPen(ink);
    for (std::size_t line = 0; is_readable && line < box.lines.size(); ++line)
      painter.drawText(point_of(box.baseline_of(line)), to_qt(box.lines[line]));
  }
  painter.setPen(ink);
  for (const DrawnText& text : drawing.texts) {
    const double width = text_width(text.text);
    const QPointF start(text.at.x - width * static_cast<int>(text.anchor) / 2, text.at.y);
    if (is_readable &&
        QRectF(start.x(), start.y() - kLinePixels, width + 1, kLinePixels + 4).intersects(visible))
      painter.drawText(start, to_qt(text.text));
  }
}

QImage drawing_image(const Drawing& drawing) {
  constexpr double kMostPixels = 5e7;
  constexpr double kLongestSide = 30'000;
  const double width = std::max(1.0, drawing.width);
  const double height = std::max(1.0, drawing.height);
  const double scale =
      std::min({2.0, std::sqrt(kMostPixels / (width * height)), kLongestSide / std::max(width, height)});
  QImage image(QSizeF(scale * width, scale * height).toSize().expandedTo({1, 1}), QImage::Format_RGB32);
  image.fill(Qt::white);
  QPainter painter(&image);
  painter.scale(scale, scale);
  paint_drawing(painter, drawing, Qt::black, {0, 0, width, height});
  return image;
}

}  // namespace fusescope::ui
