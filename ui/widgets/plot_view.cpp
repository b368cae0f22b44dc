#include "ui/widgets/plot_view.h"

#include <QAreaSeries>
#include <QBoxLayout>
#include <QCategoryAxis>
#include <QChartView>
#include <QGraphicsLayout>
#include <QLegendMarker>
#include <QLineSeries>
#include <QMouseEvent>
#include <QScatterSeries>
#include <QToolTip>
#include <algorithm>
#include <array>
#include <set>

#include "ui/models/text.h"
#include "ui/widgets/drawing_painter.h"
#include "ui/widgets/parts.h"

namespace fusescope::ui {
namespace {

constexpr double kReachPixels = 12;
constexpr double kCrowdedColumns = 40;

// A category axis puts any label at any position, which Qt's logarithmic axis cannot.
QAbstractAxis* make_axis(const PlotAxis& source, const QWidget& widget) {
  auto* axis = new QCategoryAxis;
  axis->setLabelsPosition(QCategoryAxis::AxisLabelsPositionOnValue);
  axis->setStartValue(source.low - 1);
  for (const PlotMark& tick : source.ticks) axis->append(as_rich_text(to_qt(tick.label)), tick.at);
  axis->setRange(source.low, source.high);
  axis->setTruncateLabels(false);
  axis->setTitleText(as_rich_text(to_qt(source.title)));
  axis->setTitleFont(widget.font());
  axis->setLabelsFont(widget.font());
  axis->setTitleBrush(widget.palette().text());
  axis->setLabelsBrush(widget.palette().text());
  axis->setGridLineColor(QColor(128, 128, 128, 60));
  axis->setLinePenColor(QColor(128, 128, 128, 120));
  return axis;
}

QScatterSeries* make_series(const Plot& plot, const PlotSeries& source, bool crowded, bool hollow,
                            int pixels) {
  constexpr double kCellsPerAxis = 250;
  std::set<std::pair<int, int>> cells;
  constexpr std::array kShapes{// In the order of MarkerShape
                               QScatterSeries::MarkerShapeCircle, QScatterSeries::MarkerShapeRectangle,
                               QScatterSeries::MarkerShapeTriangle,
                               QScatterSeries::MarkerShapeRotatedRectangle};
  auto* series = new QScatterSeries;
  series->setName(as_rich_text(to_qt(source.provider)));
  series->setMarkerShape(kShapes.at(static_cast<std::size_t>(source.style.shape)));
  series->setMarkerSize((crowded ? 6 : 9) - (source.style.shape == MarkerShape::kSquare ? 1 : 0));
  if (pixels > 0) series->setMarkerSize(pixels);
  QColor color(to_qt(source.style.color));
  series->setPen(QPen(color, 1));
  color.setAlphaF(hollow ? 0 : (pixels > 0 ? kSizedOpacity : 0.8F));
  series->setBrush(color);
  QList<QPointF> points;
  for (const PlotPoint& point : source.points) {
    // Qt makes an item of each marker, so those that would hide each other are drawn once.
    const auto cell = [](double at, const PlotAxis& axis) {
      return static_cast<int>(kCellsPerAxis * (at - axis.low) / (axis.high - axis.low));
    };
    if (point.hollow == hollow && point.pixels == pixels &&
        (source.joined || cells.emplace(cell(point.x, plot.x), cell(point.y, plot.y)).second))
      points.emplace_back(point.x, point.y);
  }
  series->replace(points);
  return series;
}

template <typename Iterator>
QLineSeries* make_line(Iterator first, const Iterator& last) {
  QList<QPointF> points;
  for (; first != last; ++first) points.emplace_back(first->x, first->y);
  auto* line = new QLineSeries;
  line->replace(points);
  return line;
}

}  // namespace

class PlotView::Canvas : public QChartView {
 public:
  explicit Canvas(PlotView* owner) : owner_(owner) {
    setRenderHint(QPainter::Antialiasing);
    setFrameShape(StyledPanel);
    setMinimumSize(240, 170);
    chart()->setBackgroundVisible(false);
    chart()->layout()->setContentsMargins(0, 0, 0, 0);
    chart()->setMargins({2, 0, 16, 2});
    chart()->legend()->setMarkerShape(QLegend::MarkerShapeFromSeries);
    chart()->legend()->setFont(font());
    chart()->legend()->layout()->setContentsMargins(0, 0, 0, 0);
  }

  void set_plot(const Plot& plot) {
    plot_ = plot;
    selected_row.reset();
    redraw();
  }

  void redraw() {
    is_stale_ = !isVisible();
    if (is_stale_) return;
    const Plot& plot = plot_;
    setBackgroundBrush(palette().base());
    chart()->legend()->setLabelBrush(palette().text());
    chart()->removeAllSeries();
    for (QAbstractAxis* axis : chart()->axes()) {
      chart()->removeAxis(axis);
      delete axis;
    }
    if (plot.series.empty()) return;
    chart()->addAxis(make_axis(plot.x, *this), Qt::AlignBottom);
    chart()->addAxis(make_axis(plot.y, *this), Qt::AlignLeft);
    chart()->axes(Qt::Horizontal).front()->setGridLineVisible(!plot.column_per_row);
    chart()->legend()->setVisible(!has_lines() && !plot.has_diagonal);  // Qt's shows no dashes.
    for (const PlotSeries& source : plot.series) add_lines(source);
    // The legend keeps the providers' order. Points go in reverse, so that eager's many do not hide the rest.
    for (const PlotSeries& source : plot.series) add_series({source.provider, source.style}, false, 0);
    for (auto source = plot.series.rbegin(); source != plot.series.rend(); ++source) {
      // A series of Qt's has one size. The small go last, so that they lie on top.
      std::set<std::pair<int, bool>, std::greater<>> looks;
      for (const PlotPoint& point : source->points) looks.emplace(point.pixels, point.hollow);
      for (const auto& [pixels, hollow] : looks) add_series(*source, hollow, pixels);
    }
  }

  [[nodiscard]] QPointF scene_position(double x, double y) const {
    return chart()->mapToScene(chart()->mapToPosition({x, y}));
  }

  [[nodiscard]] const Plot& plot() const { return plot_; }

  std::optional<std::size_t> selected_row;

 protected:
  void showEvent(QShowEvent* event) override {
    QChartView::showEvent(event);
    if (is_stale_) redraw();
  }

  void changeEvent(QEvent* event) override {
    QChartView::changeEvent(event);
    if (event->type() == QEvent::PaletteChange) redraw();
  }

  void drawBackground(QPainter* painter, const QRectF& rect) override {
    QChartView::drawBackground(painter, rect);
    if (!plot_.column_per_row || plot_.series.empty()) return;
    for (std::size_t row = 1; !is_crowded() && static_cast<double>(row + 1) < plot_.x.high; row += 2) {
      painter->fillRect(column_of(row), QColor(128, 128, 128, 22));
    }
    QColor highlight = palette().color(QPalette::Active, QPalette::Highlight);
    highlight.setAlpha(70);
    if (selected_row) painter->fillRect(column_of(*selected_row), highlight);
  }

  void drawForeground(QPainter* painter, const QRectF& /*rect*/) override {
    painter->setPen(palette().color(QPalette::Text));
    if (plot_.series.empty()) {
      painter->drawText(sceneRect(), Qt::AlignCenter, "Nothing to plot");
      return;
    }
    for (const PlotSeries& series : plot_.series) {
      for (const PlotPoint& point : series.points) {
        if (point.row != selected_row || plot_.column_per_row) continue;
        const double radius = std::max(9, point.pixels / 2 + 4);
        painter->drawEllipse(scene_position(point.x, point.y), radius, radius);
      }
    }
    draw_guides(*painter);
    painter->setPen(QPen(palette().text(), 1.5));
    for (const PlotEvent& event : plot_.events) {
      QPolygonF outline;
      for (const DrawnPoint offset : event.outline())
        outline << scene_position(event.x, event.y) + QPointF(offset.x, offset.y);
      painter->drawPolygon(outline);
    }
    if (drag_) {
      const QRectF area = chart()->plotArea();
      painter->fillRect(QRectF(QPointF(drag_->first, area.top()), QPointF(drag_->second, area.bottom())),
                        QColor(128, 128, 128, 60));
    }
  }

  void mouseMoveEvent(QMouseEvent* event) override {
    if (!drag_) return;
    drag_->second = mapToScene(event->pos()).x();
    viewport()->update();
  }

  void mouseReleaseEvent(QMouseEvent* event) override {
    if (!drag_) return;
    const auto [left, right] =
        std::minmax({std::exchange(drag_, std::nullopt)->first, mapToScene(event->pos()).x()});
    const auto value_at = [&](double x) {
      return chart()->mapToValue(chart()->mapFromScene(QPointF(x, 0))).x();
    };
    viewport()->update();
    if (right - left > kReachPixels) emit owner_->range_chosen(value_at(left), value_at(right));
  }

  void mousePressEvent(QMouseEvent* event) override {
    if (event->button() != Qt::LeftButton) return;
    const QPointF position = mapToScene(event->pos());
    if (has_lines()) drag_ = {position.x(), position.x()};
    if (plot_.column_per_row && !plot_.series.empty()) {
      for (std::size_t row = 0; static_cast<double>(row + 1) < plot_.x.high; ++row) {
        if (column_of(row).contains(position)) emit owner_->row_chosen(row);
      }
    } else if (const PlotPoint* point = point_near(position)) {
      emit owner_->row_chosen(point->row);
    }
  }

  bool viewportEvent(QEvent* event) override {
    if (event->type() != QEvent::ToolTip) return QChartView::viewportEvent(event);
    const auto* help = static_cast<QHelpEvent*>(event);
    const QPointF position = mapToScene(help->pos());
    const PlotPoint* point = point_near(position);
    QStringList tips(point == nullptr ? 0 : 1, point == nullptr ? "" : to_qt(point->tip));
    for (const PlotEvent& mark : plot_.events) {
      if (QLineF(position, scene_position(mark.x, mark.y)).length() < 1.5 * kReachPixels)
        tips << to_qt(mark.tip);
    }
    QToolTip::showText(help->globalPos(), tips.isEmpty() ? QString() : as_rich_text(tips.join('\n')), this);
    return true;
  }

 private:
  [[nodiscard]] bool is_crowded() const { return plot_.column_per_row && plot_.x.high > kCrowdedColumns; }

  [[nodiscard]] bool has_lines() const { return !plot_.series.empty() && plot_.series.front().joined; }

  void attach(QAbstractSeries* series) {
    chart()->addSeries(series);
    for (QAbstractAxis* axis : chart()->axes()) series->attachAxis(axis);
  }

  void add_lines(const PlotSeries& source) {
    QColor color(to_qt(source.style.color));
    for (const std::vector<PlotPoint>& stretch : source.stretches()) {
      QLineSeries* line = make_line(stretch.begin(), stretch.end());
      line->setPen(pen_of(color, 1.6, source.dashes));
      attach(line);
    }
    if (source.band.empty()) return;
    const auto half = std::ssize(source.band) / 2;
    auto* band = new QAreaSeries(make_line(source.band.rbegin(), source.band.rbegin() + half),
                                 make_line(source.band.begin(), source.band.begin() + half));
    for (QLineSeries* edge : {band->upperSeries(), band->lowerSeries()}) edge->setParent(band);
    color.setAlphaF(kBandOpacity);
    band->setBrush(color);
    band->setPen(Qt::NoPen);
    attach(band);
  }

  void add_series(const PlotSeries& source, bool hollow, int pixels) {
    QScatterSeries* series = make_series(plot_, source, is_crowded(), hollow, pixels);
    attach(series);
    chart()->legend()->markers(series).front()->setVisible(source.points.empty());
  }

  [[nodiscard]] QRectF column_of(std::size_t row) const {
    const auto left = static_cast<double>(row) + 0.5;
    return {scene_position(left, plot_.y.high), scene_position(left + 1, plot_.y.low)};
  }

  [[nodiscard]] const PlotPoint* point_near(const QPointF& position) const {
    const PlotPoint* nearest = nullptr;
    double least_pixels = kReachPixels;
    for (const PlotSeries& series : plot_.series) {
      for (const PlotPoint& point : series.points) {
        const double pixels = QLineF(position, scene_position(point.x, point.y)).length();
        if (pixels >= least_pixels) continue;
        least_pixels = pixels;
        nearest = &point;
      }
    }
    return nearest;
  }

  void draw_guides(QPainter& painter) const {
    painter.setPen(QPen(palette().text(), 1, Qt::DashLine));
    if (plot_.has_diagonal)
      painter.drawLine(scene_position(plot_.x.low, plot_.y.low), scene_position(plot_.x.high, plot_.y.high));
    for (const PlotRoof& roof : plot_.roofs) {
      QPolygonF line;
      for (const DrawnPoint corner : roof.corners) line << scene_position(corner.x, corner.y);
      painter.drawPolyline(line);
      const QString label = to_qt(roof.label);
      painter.drawText(line.at(static_cast<qsizetype>(roof.labelled_corner)) -
                           QPointF(6 + painter.fontMetrics().horizontalAdvance(label), 4),
                       label);
    }
    for (const PlotMark& guide : plot_.y.guides) {
      const QPointF start = scene_position(plot_.x.low, guide.at);
      painter.drawLine(start, scene_position(plot_.x.high, guide.at));
      painter.drawText(start + QPointF(6, -4), to_qt(guide.label));
    }
    for (const PlotMark& guide : plot_.x.guides) {
      const QPointF start = scene_position(guide.at, plot_.y.low);
      painter.drawLine(start, scene_position(guide.at, plot_.y.high));
      const QString label = to_qt(guide.label);
      const int width = painter.fontMetrics().horizontalAdvance(label);
      const bool fits_right = start.x() + 6 + width < scene_position(plot_.x.high, plot_.y.low).x();
      painter.drawText(start + QPointF(fits_right ? 6 : -6 - width, -5), label);
    }
  }

  PlotView* owner_;
  Plot plot_;
  bool is_stale_ = true;                           // The chart is built when it is first seen.
  std::optional<std::pair<double, double>> drag_;  // From and to, in the scene
};

PlotView::PlotView(const QString& name, QWidget* parent)
    : QWidget(parent), canvas_(new Canvas(this)), caption_(make_label(name + " caption")) {
  setObjectName(name);
  setAccessibleName(name);
  auto* layout = new QVBoxLayout(this);
  layout->setContentsMargins({});
  layout->setSpacing(2);
  layout->addWidget(canvas_, 1);
  layout->addWidget(caption_);
}

void PlotView::set_plot(const Plot& plot) {
  canvas_->set_plot(plot);
  canvas_->viewport()->update();
  caption_->setText(to_qt(plot.caption));
}

void PlotView::select_row(std::optional<std::size_t> row) {
  canvas_->selected_row = row;
  canvas_->viewport()->update();
}

const Plot& PlotView::plot() const { return canvas_->plot(); }

std::optional<std::size_t> PlotView::selected_row() const { return canvas_->selected_row; }

QPoint PlotView::position_of(const PlotPoint& point) const {
  return canvas_->viewport()->mapTo(this, canvas_->mapFromScene(canvas_->scene_position(point.x, point.y)));
}

}  // namespace fusescope::ui
