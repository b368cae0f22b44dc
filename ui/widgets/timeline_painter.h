#pragma once

#include <QPainter>
#include <QPalette>

#include "core/timeline/timeline_queries.h"

namespace fusescope::ui {

// Paints the rows of one timeline. A row's colours are set in a single line of pixels, which is then
// stretched, since a rectangle for each span would take ten times as long.
class TimelinePainter {
 public:
  // Spans whose names do not match are pale, unless `matches` is empty.
  TimelinePainter(const Timeline& timeline, const QPalette& palette, const std::vector<bool>& matches);

  // `area` shows `range`.
  void paint_row(QPainter& painter, const SpanRow& row, const TimeRange& range, const QRect& area) const;

 private:
  void paint_label(QPainter& painter, const Span& span, const QRectF& box) const;

  const Timeline& timeline_;
  QRgb paper_;
  QColor ink_;
  std::vector<QRgb> fills_;  // For each name
  std::vector<bool> matches_;
};

}  // namespace fusescope::ui
