#include "ui/widgets/timeline_view.h"

#include <QHelpEvent>
#include <QScrollBar>
#include <QToolTip>
#include <algorithm>
#include <cmath>

#include "core/model/strings.h"
#include "core/pages/plot_parts.h"
#include "core/views/evidence.h"
#include "ui/models/text.h"
#include "ui/widgets/drawing_painter.h"
#include "ui/widgets/parts.h"

namespace fusescope::ui {
namespace {

constexpr int kRulerPixels = 20;
constexpr int kSpanRowPixels = 17;
constexpr int kLaneGapPixels = 5;
constexpr int kTitleInsetPixels = 16;
constexpr int kClickPixels = 3;
constexpr double kShortestRangeNs = 200;
constexpr double kTimeZoomStep = 1.4;
constexpr double kPanShare = 0.15;

TimeRange range_of(const Span& span) {
  return {static_cast<double>(span.from_ns), static_cast<double>(span.to_ns)};
}

QString lane_title(const Timeline& timeline, std::size_t lane) {
  const std::string& process = timeline.processes[timeline.lanes[lane].process]->title;
  return to_qt(timeline.lanes[lane].title + (process.empty() ? "" : ", " + process));
}

}  // namespace

TimelineView::TimelineView(const QString& name, QWidget* parent) : QAbstractScrollArea(parent) {
  setObjectName(name);
  setAccessibleName(name);
  setContextMenuPolicy(Qt::ActionsContextMenu);
  viewport()->setAttribute(Qt::WA_OpaquePaintEvent);
  verticalScrollBar()->setSingleStep(kSpanRowPixels);
  add_actions();
}

void TimelineView::add_actions() {
  const auto middle_ns = [this] { return (range_.from_ns + range_.to_ns) / 2; };
  add_action(this, "Zoom in", {Qt::Key_Plus, Qt::Key_W}, [=, this] { zoom(kTimeZoomStep, middle_ns()); });
  add_action(this, "Zoom out", {Qt::Key_Minus, Qt::Key_S},
             [=, this] { zoom(1 / kTimeZoomStep, middle_ns()); });
  add_action(this, "Fit", {Qt::Key_0}, [this] { set_range({0, static_cast<double>(timeline_->length_ns)}); });
  add_action(this, "Zoom to the selection", {Qt::Key_F}, [this] {
    if (stretch_ || selected_) frame(stretch_ ? *stretch_ : range_of(timeline_->at(*selected_)), 0.9);
  });
  add_action(this, "Earlier", {Qt::Key_Left, Qt::Key_A}, [this] { pan(-kPanShare); });
  add_action(this, "Later", {Qt::Key_Right, Qt::Key_D}, [this] { pan(kPanShare); });
  add_action(this, "Select nothing", {Qt::Key_Escape}, [this] {
    set_stretch(std::nullopt);
    emit span_chosen(std::nullopt);
  });
}

void TimelineView::set_timeline(std::shared_ptr<const Timeline> timeline) {
  painter_.reset();
  timeline_ = std::move(timeline);
  matches_.clear();
  is_folded_.clear();
  for (const Lane& lane : timeline_->lanes) is_folded_.push_back(lane.process > 0);
  drag_.reset();
  select(std::nullopt);
  set_stretch(std::nullopt);
  set_range({0, static_cast<double>(timeline_->length_ns)});
  arrange();
  verticalScrollBar()->setValue(0);
}

void TimelineView::set_range(TimeRange range) {
  const double whole_ns = std::max(kShortestRangeNs, static_cast<double>(timeline_->length_ns));
  // Far from 0, doubles cannot tell neighbouring nanoseconds apart.
  const double ns = std::clamp(range.ns(), std::max(kShortestRangeNs, whole_ns * 1e-12), whole_ns);
  range_.from_ns = std::clamp((range.from_ns + range.to_ns - ns) / 2, 0.0, whole_ns - ns);
  range_.to_ns = range_.from_ns + ns;
  viewport()->update();
}

void TimelineView::select(std::optional<SpanId> id, std::vector<SpanId> links) {
  selected_ = id;
  links_ = std::move(links);
  viewport()->update();
}

void TimelineView::reveal(const SpanId& id) {
  constexpr double kLeastShare = 0.02;
  const TimeRange span = range_of(timeline_->at(id));
  if (span.ns() < kLeastShare * range_.ns()) {
    frame(span, 0.15);
  } else if (span.to_ns <= range_.from_ns || span.from_ns >= range_.to_ns) {
    frame(span, std::min(0.9, span.ns() / range_.ns()));
  }
  if (id.row >= shown_rows(id.lane)) is_folded_[id.lane] = false;
  arrange();
  const int top = top_of(id.lane, id.row);
  if (top < kRulerPixels || top + kSpanRowPixels > viewport()->height())
    verticalScrollBar()->setValue(verticalScrollBar()->value() + top - viewport()->height() / 2);
}

void TimelineView::set_matches(std::vector<bool> matches) {
  matches_ = std::move(matches);
  painter_.reset();
  viewport()->update();
}

QRect TimelineView::box_of(const SpanId& id) const {
  const TimeRange span = range_of(timeline_->at(id));
  const auto x = [this](double ns) {
    return static_cast<int>(std::clamp(x_of(ns), title_width_ - 4.0, viewport()->width() + 4.0));
  };
  return {x(span.from_ns), top_of(id.lane, std::min(id.row, shown_rows(id.lane) - 1)),
          std::max(1, x(span.to_ns) - x(span.from_ns)), kSpanRowPixels - 1};
}

void TimelineView::arrange() {
  constexpr int kWidestTitlePixels = 220;
  lane_tops_ = {0};
  title_width_ = 0;
  for (std::size_t lane = 0; lane < timeline_->lanes.size(); ++lane) {
    lane_tops_.push_back(lane_tops_.back() + static_cast<int>(shown_rows(lane)) * kSpanRowPixels +
                         kLaneGapPixels);
    title_width_ = std::max(title_width_, fontMetrics().horizontalAdvance(lane_title(*timeline_, lane)));
  }
  title_width_ = std::min(kWidestTitlePixels, title_width_ + kTitleInsetPixels + 8);
  verticalScrollBar()->setRange(0, std::max(0, lane_tops_.back() - span_area().height()));
  verticalScrollBar()->setPageStep(span_area().height());
  viewport()->update();
}

void TimelineView::zoom(double factor, double fixed_ns) {
  if (factor > 1 && range_.ns() <= kShortestRangeNs) return;
  set_range({fixed_ns - (fixed_ns - range_.from_ns) / factor, fixed_ns + (range_.to_ns - fixed_ns) / factor});
}

void TimelineView::pan(double share) {
  set_range({range_.from_ns + share * range_.ns(), range_.to_ns + share * range_.ns()});
}

// So that `range` takes that share of the width.
void TimelineView::frame(const TimeRange& range, double share) {
  const double margin_ns = range.ns() * (1 / share - 1) / 2;
  set_range({range.from_ns - margin_ns, range.to_ns + margin_ns});
}

void TimelineView::set_stretch(std::optional<TimeRange> stretch) {
  stretch_ = stretch;
  viewport()->update();
  emit stretch_chosen(stretch_);
}

void TimelineView::paintEvent(QPaintEvent* /*event*/) {
  QPainter painter(viewport());
  painter.fillRect(viewport()->rect(), palette().base());
  if (timeline_->lanes.empty()) return;
  paint_lanes(painter);
  paint_ruler(painter);
  paint_selection(painter);
}

void TimelineView::paint_lanes(QPainter& painter) {
  if (!painter_) painter_.emplace(*timeline_, palette(), matches_);
  const QRect area = span_area();
  for (std::size_t lane = lane_at(area.top()).value_or(0);
       lane < timeline_->lanes.size() && top_of(lane, 0) < area.bottom(); ++lane) {
    paint_title(painter, lane);
    painter.setFont(drawing_font());
    for (std::size_t row = 0; row < shown_rows(lane); ++row) {
      const QRect box(area.left(), top_of(lane, row), area.width(), kSpanRowPixels - 1);
      if (box.intersects(area)) painter_->paint_row(painter, timeline_->lanes[lane].rows[row], range_, box);
    }
  }
}

void TimelineView::paint_title(QPainter& painter, std::size_t lane) const {
  const int end = top_of(lane, shown_rows(lane));
  painter.fillRect(0, end + 1, viewport()->width(), 1, QColor(128, 128, 128, 70));
  // It stays in sight for as long as its lane does.
  const int top = std::clamp(kRulerPixels, top_of(lane, 0), end - kSpanRowPixels);
  const QRect box(kTitleInsetPixels, top, title_width_ - kTitleInsetPixels - 4, kSpanRowPixels);
  painter.setFont(font());
  painter.setPen(palette().color(QPalette::Text));
  painter.drawText(box, Qt::AlignVCenter,
                   fontMetrics().elidedText(lane_title(*timeline_, lane), Qt::ElideMiddle, box.width()));
  if (timeline_->lanes[lane].rows.size() > 1) {
    painter.drawText(QRect(0, top, kTitleInsetPixels, kSpanRowPixels), Qt::AlignCenter,
                     is_folded_[lane] ? "+" : "\u2212");
  }
}

void TimelineView::paint_ruler(QPainter& painter) const {
  painter.fillRect(0, 0, viewport()->width(), kRulerPixels, palette().alternateBase());
  painter.setFont(font());
  painter.setPen(palette().color(QPalette::Text));
  for (const PlotMark& tick : ruler_ticks(range_, span_area().width())) {
    const int x = static_cast<int>(x_of(tick.at));
    painter.fillRect(x, 2, 1, kRulerPixels - 2, Qt::gray);
    painter.drawText(x + 4, kRulerPixels - 6, to_qt(tick.label));
  }
}

void TimelineView::paint_selection(QPainter& painter) const {
  const QRect area = span_area();
  if (stretch_) {
    QColor tint = palette().color(QPalette::Active, QPalette::Highlight);
    tint.setAlpha(60);
    const auto x = [&](double ns) { return std::clamp<double>(x_of(ns), area.left(), area.right() + 1); };
    painter.fillRect(QRectF(QPointF(x(stretch_->from_ns), 0), QPointF(x(stretch_->to_ns), area.bottom())),
                     tint);
  }
  if (!selected_) return;
  painter.setClipRect(area);
  painter.setRenderHint(QPainter::Antialiasing);
  const QRectF box = box_of(*selected_);
  painter.setPen(QPen(palette().text(), 1));
  for (const SpanId& link : links_) {
    const QRectF other = box_of(link);
    painter.drawRect(other.adjusted(-0.5, -0.5, 0.5, 0.5));
    const LaneKind own = timeline_->lanes[selected_->lane].kind;
    const LaneKind linked = timeline_->lanes[link.lane].kind;
    if (own == LaneKind::kWork && linked == LaneKind::kCalls)
      painter.drawLine(box.bottomLeft(), other.topLeft());
    if (own == LaneKind::kCalls && linked == LaneKind::kWork)
      painter.drawLine(other.bottomLeft(), box.topLeft());
  }
  painter.setPen(QPen(palette().text(), 2.5));
  painter.drawRect(box);
}

void TimelineView::resizeEvent(QResizeEvent* /*event*/) { arrange(); }

void TimelineView::changeEvent(QEvent* event) {
  QAbstractScrollArea::changeEvent(event);
  if (event->type() == QEvent::PaletteChange) painter_.reset();
}

void TimelineView::wheelEvent(QWheelEvent* event) {
  constexpr double kNotch = 120;
  if (event->position().x() < title_width_) return QAbstractScrollArea::wheelEvent(event);
  const QPoint turn = event->angleDelta();
  if (std::abs(turn.x()) > std::abs(turn.y())) return pan(-kPanShare * turn.x() / kNotch);
  zoom(std::pow(kTimeZoomStep, turn.y() / kNotch), time_at(event->position().x()));
}

void TimelineView::mousePressEvent(QMouseEvent* event) {
  if (event->button() != Qt::LeftButton) return;
  drag_ = {event->pos(), range_, verticalScrollBar()->value(),
           event->pos().y() < kRulerPixels || event->modifiers().testFlag(Qt::ShiftModifier)};
}

void TimelineView::mouseMoveEvent(QMouseEvent* event) {
  if (!drag_) return;
  const QPoint moved = event->pos() - drag_->start;
  drag_->has_moved |= moved.manhattanLength() > kClickPixels;
  if (!drag_->has_moved) return;
  if (drag_->selects) {
    const auto at = [this](int x) { return std::clamp(time_at(x), range_.from_ns, range_.to_ns); };
    const auto [from_ns, to_ns] = std::minmax({at(drag_->start.x()), at(event->pos().x())});
    return set_stretch(TimeRange{from_ns, to_ns});
  }
  const double shift_ns = moved.x() * range_.ns() / span_area().width();
  set_range({drag_->range.from_ns - shift_ns, drag_->range.to_ns - shift_ns});
  verticalScrollBar()->setValue(drag_->scrolled - moved.y());
}

void TimelineView::mouseReleaseEvent(QMouseEvent* event) {
  if (!drag_ || std::exchange(drag_, std::nullopt)->has_moved) return;
  if (event->pos().y() < kRulerPixels) return set_stretch(std::nullopt);
  if (event->pos().x() >= title_width_) {
    emit span_chosen(span_at(event->pos()));
  } else if (const auto lane = lane_at(event->pos().y())) {
    is_folded_[*lane].flip();
    arrange();
  }
}

void TimelineView::mouseDoubleClickEvent(QMouseEvent* event) {
  const std::optional<SpanId> id = span_at(event->pos());
  id ? frame(range_of(timeline_->at(*id)), 0.9) : mousePressEvent(event);
}

bool TimelineView::viewportEvent(QEvent* event) {
  constexpr std::size_t kLongestTipLineBytes = 120;
  if (event->type() != QEvent::ToolTip) return QAbstractScrollArea::viewportEvent(event);
  const auto* help = static_cast<QHelpEvent*>(event);
  std::string tip;
  if (const std::optional<SpanId> id = span_at(help->pos())) {
    const SpanDetails details = details_of(*timeline_, *id);
    tip = details.title;
    for (const SpanFact& fact : details.facts)
      tip += "\n" + shortened(fact.topic + ": " + fact.text, kLongestTipLineBytes);
  }
  QToolTip::showText(help->globalPos(), as_tip(tip), this);
  return true;
}

QRect TimelineView::span_area() const {
  return {title_width_, kRulerPixels, std::max(1, viewport()->width() - title_width_),
          viewport()->height() - kRulerPixels};
}

double TimelineView::x_of(double ns) const {
  return title_width_ + (ns - range_.from_ns) / range_.ns() * span_area().width();
}

double TimelineView::time_at(double x) const {
  return range_.from_ns + (x - title_width_) / span_area().width() * range_.ns();
}

int TimelineView::top_of(std::size_t lane, std::size_t row) const {
  return kRulerPixels + 2 + lane_tops_[lane] + static_cast<int>(row) * kSpanRowPixels -
         verticalScrollBar()->value();
}

std::size_t TimelineView::shown_rows(std::size_t lane) const {
  return is_folded_[lane] ? 1 : timeline_->lanes[lane].rows.size();
}

std::optional<std::size_t> TimelineView::lane_at(int y) const {
  const auto next = std::ranges::upper_bound(lane_tops_, y - top_of(0, 0));
  if (next == lane_tops_.begin() || next == lane_tops_.end()) return std::nullopt;
  return next - lane_tops_.begin() - 1;
}

std::optional<SpanId> TimelineView::span_at(const QPoint& position) const {
  const std::optional<std::size_t> lane = lane_at(position.y());
  if (!lane || !span_area().contains(position)) return std::nullopt;
  const auto row =
      std::min<std::size_t>((position.y() - top_of(*lane, 0)) / kSpanRowPixels, shown_rows(*lane) - 1);
  const auto index = span_near(timeline_->lanes[*lane].rows[row], time_at(position.x()),
                               kClickPixels * range_.ns() / span_area().width());
  return index ? std::optional(SpanId{*lane, row, *index}) : std::nullopt;
}

}  // namespace fusescope::ui
