#include "ui/widgets/drawing_view.h"

#include <QHelpEvent>
#include <QScrollBar>
#include <QToolTip>
#include <algorithm>
#include <cmath>

#include "core/report/svg.h"
#include "ui/models/text.h"
#include "ui/widgets/drawing_painter.h"
#include "ui/widgets/parts.h"
#include "ui/widgets/saving.h"

namespace fusescope::ui {
namespace {

constexpr double kZoomStep = 1.25;
constexpr double kLeastStartingScale = 0.6;
constexpr double kLargestScale = 4;
constexpr int kScrollStepPixels = 24;
constexpr int kTallestPixels = 420;
constexpr double kReachPixels = 6;

}  // namespace

DrawingView::DrawingView(const QString& name, QWidget* parent) : QAbstractScrollArea(parent) {
  setObjectName(name);
  setAccessibleName(name);
  setContextMenuPolicy(Qt::ActionsContextMenu);
  add_action(this, "Zoom in", {Qt::Key_Plus}, [this] { zoom(kZoomStep, viewport()->rect().center()); });
  add_action(this, "Zoom out", {Qt::Key_Minus}, [this] { zoom(1 / kZoomStep, viewport()->rect().center()); });
  add_action(this, "Fit", {Qt::Key_0}, [this] { fit(); });
  add_action(this, "Reset", {Qt::Key_Escape}, [this] {
    canvas_ = {};
    arrange();
    emit row_chosen(std::nullopt);
  });
  add_action(this, "SVG", {}, [this] {
    save_as(this, drawing_.title, "svg", [copy = drawing_] { return drawing_svg(copy); });
  });
  add_action(this, "PNG", {}, [this] {
    save_as(this, drawing_.title, "png", [copy = drawing_] { return png_bytes(drawing_image(copy)); });
  });
}

void DrawingView::set_picture(const page::Picture& picture) {
  if (picture.heading != picture_.heading) canvas_ = {};
  picture_ = picture;
  is_zoomed_ = false;
  if (picture.is_graph) drawing_ = picture.draw({});
  arrange();
  if (picture.is_graph) verticalScrollBar()->setValue(0);
}

bool DrawingView::is_lit(const DrawnBox& box) const {
  const auto has = [this](std::size_t row) { return lit_.contains(row); };
  return (box.row && has(*box.row)) || std::ranges::any_of(box.lit_by, has);
}

void DrawingView::light(const std::set<std::size_t>& rows) {
  lit_ = rows;
  const auto first =
      std::ranges::find_if(drawing_.boxes, [this](const DrawnBox& box) { return is_lit(box); });
  if (first != drawing_.boxes.end() && !viewport()->rect().contains(position_of(*first))) {
    const QPoint offset = position_of(*first) - viewport()->rect().center();
    horizontalScrollBar()->setValue(horizontalScrollBar()->value() + offset.x());
    verticalScrollBar()->setValue(verticalScrollBar()->value() + offset.y());
  }
  viewport()->update();
}

QPoint DrawingView::position_of(const DrawnBox& box) const {
  return to_viewport().map(rect_of(box).center()).toPoint();
}

void DrawingView::fit() {
  is_zoomed_ = picture_.is_graph;
  set_scale(picture_.is_graph ? fitting_scale() : 1, {});
}

void DrawingView::zoom(double factor, const QPointF& fixed) {
  is_zoomed_ = true;
  set_scale(scale_ * factor, fixed);
}

void DrawingView::paintEvent(QPaintEvent* /*event*/) {
  QPainter painter(viewport());
  painter.setTransform(to_viewport());
  paint_drawing(painter, drawing_, palette().color(QPalette::Text),
                to_viewport().inverted().mapRect(QRectF(viewport()->rect())));
  painter.setBrush(Qt::NoBrush);
  painter.setPen(QPen(palette().text(), 2 / std::min(1.0, scale_)));
  for (const DrawnBox& box : drawing_.boxes) {
    const double margin = box.series ? 4 : 0;  // Around a marker
    if (is_lit(box)) painter.drawRect(rect_of(box).adjusted(-margin, -margin, margin, margin));
  }
  painter.resetTransform();
  if (range_start_)
    painter.fillRect(QRect(QPoint(*range_start_, 0), QPoint(last_drag_.x(), height())),
                     QColor(128, 128, 128, 60));
}

void DrawingView::resizeEvent(QResizeEvent* /*event*/) { arrange(); }

void DrawingView::wheelEvent(QWheelEvent* event) {
  constexpr double kNotch = 120;
  if (!picture_.is_graph && !event->modifiers().testFlag(Qt::ControlModifier))
    return QAbstractScrollArea::wheelEvent(event);
  zoom(std::pow(kZoomStep, event->angleDelta().y() / kNotch), event->position());
}

void DrawingView::mousePressEvent(QMouseEvent* event) {
  last_drag_ = event->pos();
  const DrawnBox* box = box_at(event->pos());
  if (event->button() != Qt::LeftButton) return;
  if (box != nullptr && box->toggles) {
    if (canvas_.hidden_series.erase(*box->toggles) == 0) canvas_.hidden_series.insert(*box->toggles);
    arrange();
  } else if (box != nullptr && box->row) {
    emit row_chosen(box->row);
  } else if (drawing_.axis_at) {
    range_start_ = event->pos().x();
  }
}

void DrawingView::mouseReleaseEvent(QMouseEvent* event) {
  if (!range_start_) return;
  const auto [left, right] = std::minmax({*std::exchange(range_start_, std::nullopt), event->pos().x()});
  const auto value_at = [this](int x) {
    return drawing_.axis_at(to_viewport().inverted().map(QPointF(x, 0)).x());
  };
  if (drawing_.axis_at && right - left > 2 * kReachPixels) canvas_.zoom = {value_at(left), value_at(right)};
  arrange();
}

void DrawingView::mouseMoveEvent(QMouseEvent* event) {
  const QPoint moved = event->pos() - std::exchange(last_drag_, event->pos());
  if (range_start_) return viewport()->update();
  horizontalScrollBar()->setValue(horizontalScrollBar()->value() - moved.x());
  verticalScrollBar()->setValue(verticalScrollBar()->value() - moved.y());
}

bool DrawingView::viewportEvent(QEvent* event) {
  if (event->type() != QEvent::ToolTip) return QAbstractScrollArea::viewportEvent(event);
  const auto* help = static_cast<QHelpEvent*>(event);
  const DrawnBox* box = box_at(help->pos());
  QToolTip::showText(help->globalPos(),
                     as_tip(box != nullptr     ? box->tip
                            : drawing_.axis_at ? "Drag to zoom"
                                               : ""),
                     this);
  return true;
}

QTransform DrawingView::to_viewport() const {
  const double spare = std::max(0.0, viewport()->width() - scale_ * drawing_.width);
  return QTransform::fromTranslate(std::floor(spare / 2) - horizontalScrollBar()->value(),
                                   -verticalScrollBar()->value())
      .scale(scale_, scale_);
}

const DrawnBox* DrawingView::box_at(const QPoint& position) const {
  const QPointF point = to_viewport().inverted().map(QPointF(position));
  // A plot's nearest marker, or else the topmost box.
  const DrawnBox* nearest = nullptr;
  const DrawnBox* topmost = nullptr;
  double least_pixels = INFINITY;
  for (const DrawnBox& box : drawing_.boxes) {
    const double pixels = QLineF(point, rect_of(box).center()).length();
    if (!box.series) {
      if (rect_of(box).contains(point)) topmost = &box;
    } else if (!box.tip.empty() && pixels <= std::min(least_pixels, box.width / 2 + kReachPixels)) {
      least_pixels = pixels;
      nearest = &box;
    }
  }
  return nearest != nullptr ? nearest : topmost;
}

double DrawingView::fitting_scale() const {
  const QSize room = maximumViewportSize();
  return std::min({1.0, (room.width() - 1) / std::max(1.0, drawing_.width),
                   (room.height() - 1) / std::max(1.0, drawing_.height)});
}

void DrawingView::arrange() {
  // Room for a scroll bar is always left, or its coming and going would change the picture, and so on.
  canvas_.width = std::max(200, maximumViewportSize().width() - verticalScrollBar()->sizeHint().width() - 1);
  canvas_.height = maximumViewportSize().height() - 1;
  if (picture_.draw && !picture_.is_graph) drawing_ = picture_.draw(canvas_);
  if (follows_height_)
    setFixedHeight(std::min(kTallestPixels, static_cast<int>(drawing_.height) + 2 * frameWidth() + 1));
  set_scale(is_zoomed_ ? scale_ : picture_.is_graph ? std::max(kLeastStartingScale, fitting_scale()) : 1, {});
  if (!is_zoomed_) horizontalScrollBar()->setValue(horizontalScrollBar()->maximum() / 2);
}

// What is under `fixed` stays there.
void DrawingView::set_scale(double scale, const QPointF& fixed) {
  const QPointF point = to_viewport().inverted().map(fixed);
  scale_ =
      std::clamp(scale, std::max(1e-4, std::min(fitting_scale(), kLeastStartingScale / 2)), kLargestScale);
  const auto set_bar = [&](QScrollBar* bar, double length, int room, double position) {
    bar->setRange(0, std::max(0, static_cast<int>(scale_ * length) - room));
    bar->setPageStep(room);
    bar->setSingleStep(kScrollStepPixels);
    bar->setValue(static_cast<int>(std::lround(position)));
  };
  set_bar(horizontalScrollBar(), drawing_.width, viewport()->width(), scale_ * point.x() - fixed.x());
  set_bar(verticalScrollBar(), drawing_.height, viewport()->height(), scale_ * point.y() - fixed.y());
  viewport()->update();
}

}  // namespace fusescope::ui
