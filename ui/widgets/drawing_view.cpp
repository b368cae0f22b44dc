#include "ui/widgets/drawing_view.h"

#include <QAction>
#include <QHelpEvent>
#include <QScrollBar>
#include <QToolTip>
#include <algorithm>
#include <cmath>

#include "ui/models/text.h"
#include "ui/widgets/drawing_painter.h"
#include "ui/widgets/saving.h"

namespace fusescope::ui {
namespace {

constexpr double kZoomStep = 1.25;
constexpr double kLeastStartingScale = 0.6;
constexpr double kLargestScale = 4;
constexpr int kScrollStepPixels = 24;

}  // namespace

DrawingView::DrawingView(const QString& name, QWidget* parent) : QAbstractScrollArea(parent) {
  setObjectName(name);
  setAccessibleName(name);
  setContextMenuPolicy(Qt::ActionsContextMenu);
  const auto add = [&](const QString& title, const QKeySequence& key, const std::function<void()>& act) {
    QAction* action = addAction(title, key, this, act);
    action->setObjectName(name + " " + title);
    action->setShortcutContext(Qt::WidgetShortcut);
  };
  add("Zoom in", Qt::Key_Plus, [this] { zoom(kZoomStep); });
  add("Zoom out", Qt::Key_Minus, [this] { zoom(1 / kZoomStep); });
  add("Fit", Qt::Key_0, [this] { fit(); });
  add("SVG", {},
      [this] { save_as(this, drawing_.title, "svg", [copy = drawing_] { return drawing_svg(copy); }); });
  add("PNG", {}, [this] {
    save_as(this, drawing_.title, "png", [copy = drawing_] { return png_bytes(drawing_image(copy)); });
  });
}

void DrawingView::set_drawing(Drawing drawing) {
  make_ = nullptr;
  drawing_ = std::move(drawing);
  lit_.clear();
  is_zoomed_ = false;
  arrange();
  verticalScrollBar()->setValue(0);
}

void DrawingView::set_maker(std::function<Drawing(double)> make) {
  make_ = std::move(make);
  is_zoomed_ = false;
  arrange();
}

void DrawingView::follow_height(int most_pixels) {
  most_height_ = most_pixels;
  arrange();
}

void DrawingView::light(const std::set<std::string>& keys) {
  lit_ = keys;
  const auto first =
      std::ranges::find_if(drawing_.boxes, [&](const DrawnBox& box) { return keys.contains(box.key); });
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
  is_zoomed_ = !make_;
  set_scale(make_ ? 1 : fitting_scale(), {});
}

void DrawingView::zoom(double factor) {
  is_zoomed_ = true;
  set_scale(scale_ * factor, viewport()->rect().center());
}

void DrawingView::paintEvent(QPaintEvent* /*event*/) {
  QPainter painter(viewport());
  painter.setTransform(to_viewport());
  paint_drawing(painter, drawing_, palette().color(QPalette::Text),
                to_viewport().inverted().mapRect(QRectF(viewport()->rect())));
  painter.setBrush(Qt::NoBrush);
  painter.setPen(QPen(palette().text(), 2 / std::min(1.0, scale_)));
  for (const DrawnBox& box : drawing_.boxes) {
    if (!box.key.empty() && lit_.contains(box.key)) painter.drawRect(rect_of(box));
  }
}

void DrawingView::resizeEvent(QResizeEvent* /*event*/) { arrange(); }

void DrawingView::wheelEvent(QWheelEvent* event) {
  constexpr double kNotch = 120;
  if (make_ && !event->modifiers().testFlag(Qt::ControlModifier))
    return QAbstractScrollArea::wheelEvent(event);
  is_zoomed_ = true;
  set_scale(scale_ * std::pow(kZoomStep, event->angleDelta().y() / kNotch), event->position());
}

void DrawingView::mousePressEvent(QMouseEvent* event) {
  last_drag_ = event->pos();
  const DrawnBox* box = box_at(event->pos());
  // A copy, since a receiver may replace the drawing.
  if (event->button() == Qt::LeftButton && box != nullptr && !box->key.empty())
    emit box_chosen(std::string(box->key));
}

void DrawingView::mouseMoveEvent(QMouseEvent* event) {
  const QPoint moved = event->pos() - std::exchange(last_drag_, event->pos());
  horizontalScrollBar()->setValue(horizontalScrollBar()->value() - moved.x());
  verticalScrollBar()->setValue(verticalScrollBar()->value() - moved.y());
}

bool DrawingView::viewportEvent(QEvent* event) {
  if (event->type() != QEvent::ToolTip) return QAbstractScrollArea::viewportEvent(event);
  const auto* help = static_cast<QHelpEvent*>(event);
  const DrawnBox* box = box_at(help->pos());
  QToolTip::showText(help->globalPos(),
                     box == nullptr || box->tip.empty() ? QString() : as_rich_text(to_qt(box->tip)), this);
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
  const auto found = std::find_if(drawing_.boxes.rbegin(), drawing_.boxes.rend(),
                                  [&](const DrawnBox& box) { return rect_of(box).contains(point); });
  return found == drawing_.boxes.rend() ? nullptr : &*found;
}

double DrawingView::fitting_scale() const {
  const QSize room = maximumViewportSize();
  return std::min({1.0, (room.width() - 1) / std::max(1.0, drawing_.width),
                   (room.height() - 1) / std::max(1.0, drawing_.height)});
}

void DrawingView::arrange() {
  // Room for a scroll bar is always left, or its coming and going would change the picture, and so on.
  if (make_)
    drawing_ =
        make_(std::max(200, maximumViewportSize().width() - verticalScrollBar()->sizeHint().width() - 1));
  if (most_height_ > 0)
    setFixedHeight(std::min(most_height_, static_cast<int>(drawing_.height) + 2 * frameWidth() + 1));
  set_scale(is_zoomed_ ? scale_ : make_ ? 1 : std::max(kLeastStartingScale, fitting_scale()), {});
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
