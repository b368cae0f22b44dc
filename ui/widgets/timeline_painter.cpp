#include "ui/widgets/timeline_painter.h"

#include <algorithm>
#include <cmath>

#include "core/pages/colors.h"
#include "ui/models/text.h"

namespace fusescope::ui {
namespace {

constexpr double kSpanOpacity = 0.45;
constexpr double kPaleOpacity = 0.1;
constexpr double kMatchOpacity = 0.8;
constexpr double kLeastCover = 0.12;  // So that a lone short span can be seen

QRgb mixed(QRgb under, QRgb over, double share) {
  const auto mix = [share](int from, int to) { return from + static_cast<int>(share * (to - from)); };
  return qRgb(mix(qRed(under), qRed(over)), mix(qGreen(under), qGreen(over)), mix(qBlue(under), qBlue(over)));
}

}  // namespace

TimelinePainter::TimelinePainter(const Timeline& timeline, const QPalette& palette,
                                 const std::vector<bool>& matches)
    : timeline_(timeline),
      paper_(palette.color(QPalette::Base).rgb()),
      ink_(palette.color(QPalette::Text)),
      matches_(matches) {
  for (const SpanName& name : timeline.names) {
    double opacity = name.kind == LaneKind::kIdle ? 1 : kSpanOpacity;
    if (!matches.empty()) opacity = matches[fills_.size()] ? std::max(opacity, kMatchOpacity) : kPaleOpacity;
    fills_.push_back(mixed(paper_, QColor(to_qt(span_color(name))).rgb(), opacity));
  }
}

void TimelinePainter::paint_row(QPainter& painter, const SpanRow& row, const TimeRange& range,
                                const QRect& area) const {
  constexpr int kLeastEdgedPixels = 4;
  const double ratio = painter.device()->devicePixelRatio();
  const double width = std::round(area.width() * ratio);
  const std::vector<RowPatch> patches = visible_patches(row, range, width);
  if (patches.empty()) return;
  QImage line(static_cast<int>(width), 1, QImage::Format_RGB32);
  line.fill(paper_);
  auto* pixels = reinterpret_cast<QRgb*>(line.bits());
  const auto column = [width](double pixel) { return static_cast<int>(std::clamp(pixel + 0.5, 0.0, width)); };
  for (const RowPatch& patch : patches) {
    const int from = column(patch.from_pixel);
    int to = column(patch.to_pixel);
    if (to - from >= kLeastEdgedPixels && patch.to_pixel < width) --to;
    const QRgb fill = fills_[row[patch.index].name];
    for (int x = from; x < to; ++x)
      pixels[x] = patch.cover < 1 ? mixed(pixels[x], fill, std::max(kLeastCover, patch.cover)) : fill;
  }
  painter.drawImage(area, line);
  for (const RowPatch& patch : patches) {
    const double from = column(patch.from_pixel) / ratio;
    paint_label(painter, row[patch.index],
                QRectF(area.left() + from, area.top(), column(patch.to_pixel) / ratio - from, area.height()));
  }
}

void TimelinePainter::paint_label(QPainter& painter, const Span& span, const QRectF& box) const {
  if (box.width() < 4 * kCharacterPixels) return;
  const SpanName& name = timeline_.names[span.name];
  const std::string text = fitted(name.text, box.width() - kBoxPadding);
  if (text.empty()) return;
  QColor ink = ink_;
  if (!matches_.empty() && !matches_[span.name]) {
    ink.setAlphaF(0.4F);
  } else if (name.kind == LaneKind::kIdle) {
    ink = qGray(fills_[span.name]) < 120 ? Qt::white : Qt::black;
  }
  painter.setPen(ink);
  painter.drawText(box.bottomLeft() + QPointF(kBoxPadding - 1, -kBoxPadding), to_qt(text));
}

}  // namespace fusescope::ui
