#include <QAction>
#include <QComboBox>
#include <QListWidget>
#include <QTabWidget>

#include "core/pages/sweep_plot.h"
#include "core/report/sweep_files.h"
#include "core/views/sweep_tables.h"
#include "core/views/wording.h"
#include "ui/models/text.h"
#include "ui/pages/pages.h"
#include "ui/widgets/drawing_painter.h"
#include "ui/widgets/parts.h"
#include "ui/widgets/plot_view.h"
#include "ui/widgets/saving.h"
#include "ui/widgets/table_view.h"

namespace fusescope::ui {
namespace {

constexpr QSize kSwatchSize(36, 14);

QIcon swatch_of(const PlotSeries& series) {
  constexpr int kPixelRatio = 2;
  QPixmap pixmap(kSwatchSize * kPixelRatio);
  pixmap.fill(Qt::transparent);
  QPainter painter(&pixmap);
  painter.scale(kPixelRatio, kPixelRatio);
  const Drawing drawing = swatch_drawing(series, kSwatchSize.width(), kSwatchSize.height());
  paint_drawing(painter, drawing, Qt::gray, QRectF({}, kSwatchSize));
  return pixmap;
}

class SweepsPage : public QWidget {
 public:
  explicit SweepsPage(Session& session) : session_(session) {
    legend_->setObjectName("sweep series");
    legend_->setAccessibleName(legend_->objectName());
    legend_->setIconSize(kSwatchSize);
    auto* tabs = new QTabWidget;
    tabs->setDocumentMode(true);
    tabs->addTab(events_, "Crossovers and changes");
    tabs->addTab(points_, "Points");
    add_actions();
    fill(this,
         with_hint(
             make_column({{make_row({{chooser_, 2}, {mode_, 1}, {make_tools(actions())}})},
                          {make_splitter(Qt::Vertical,
                                         {{make_splitter(Qt::Horizontal, {{plot_, 83}, {legend_, 17}}), 75},
                                          {tabs, 25}}),
                           1}}),
             session, "sweeps", [](const Run& run) { return run.sweeps.empty(); },
             "This run has no sweeps. The first of these times a region at many sizes, and the second a "
             "plain copy:\n\nfusescope sweep RUN REGION --dim N --sizes LIST\nfusescope sweep copy"));

    connect(&session, &Session::opened, this, [this] { list_sweeps(); });
    connect(&session, &Session::selection_changed, this, [this] { follow_selection(); });
    connect(chooser_, &QComboBox::activated, this, [this](int index) {
      show_sweep(index);
      if (curves_.sweep->region) session_.select_region(*curves_.sweep->region);
    });
    connect(mode_, &QComboBox::activated, this, [this] { draw(); });
    connect(legend_, &QListWidget::itemChanged, this, [this] { draw(); });
    connect(plot_, &PlotView::range_chosen, this, [this](double low, double high) {
      zoom_ = {low, high};
      draw();
    });
  }

 private:
  void add_actions() {
    const auto add = [&](const QString& title, const QKeySequence& key, const std::function<void()>& act) {
      addAction(title, key, this, act)->setObjectName("sweep " + title);
    };
    add("Reset zoom", Qt::Key_Escape, [this] {
      zoom_.reset();
      draw();
    });
    add("PNG", {}, [this] {
      save_as(this, curves_.sweep->name, "png",
              [drawing = plot_drawing(plot())] { return png_bytes(drawing_image(drawing)); });
    });
    add("SVG", {}, [this] {
      save_as(this, curves_.sweep->name, "svg",
              [drawing = plot_drawing(plot())] { return drawing_svg(drawing); });
    });
    add("CSV", {}, [this] {
      save_as(this, curves_.sweep->name, "csv", [text = sweep_csv(run(), *curves_.sweep)] { return text; });
    });
  }

  [[nodiscard]] const Run& run() const { return session_.current()->run; }

  void list_sweeps() {
    const QString shown = chooser_->currentText();
    chooser_->clear();
    for (const Sweep& sweep : run().sweeps)
      chooser_->addItem(to_qt(after_region_name(run(), sweep.region, sweep.name)));
    curves_ = {};
    for (QAction* action : actions()) action->setEnabled(!run().sweeps.empty());
    if (!run().sweeps.empty()) show_sweep(std::max(0, chooser_->findText(shown)));
  }

  void follow_selection() {
    const auto& sweeps = run().sweeps;
    const auto found = std::ranges::find(sweeps, session_.selected_id(), &Sweep::region);
    if (found != sweeps.end() && curves_.sweep->region != found->region)
      show_sweep(static_cast<int>(found - sweeps.begin()));
  }

  void show_sweep(int index) {
    chooser_->setCurrentIndex(index);
    curves_ = curves_of(run(), run().sweeps.at(index));
    modes_ = sweep_modes(curves_);
    zoom_.reset();
    mode_->clear();
    for (const SweepMode& mode : modes_)
      mode_->addItem(to_qt(mode.title) + (mode.logarithmic ? " (log)" : ""));
    const QSignalBlocker blocker(legend_);
    legend_->clear();
    for (const PlotSeries& series : sweep_plot(curves_, modes_.front()).series) {
      (new QListWidgetItem(swatch_of(series), to_qt(series.provider), legend_))->setCheckState(Qt::Checked);
    }
    points_->set_table(points_table(curves_));
    events_->set_table(events_table(curves_));
    draw();
  }

  [[nodiscard]] Plot plot() const {
    std::set<std::size_t> hidden;
    for (int row = 0; row < legend_->count(); ++row) {
      if (legend_->item(row)->checkState() != Qt::Checked) hidden.insert(row);
    }
    return sweep_plot(curves_, modes_.at(mode_->currentIndex()), hidden, zoom_);
  }

  void draw() {
    Plot shown = plot();
    shown.caption += " Drag to zoom.";
    plot_->set_plot(shown);
  }

  Session& session_;
  QComboBox* chooser_ = make_choice("sweep chooser");
  QComboBox* mode_ = make_choice("sweep mode");
  PlotView* plot_ = new PlotView("sweep plot");
  QListWidget* legend_ = new QListWidget;
  TableView* points_ = new TableView("sweep points");
  TableView* events_ = new TableView("sweep events");
  SweepCurves curves_;
  std::vector<SweepMode> modes_;
  std::optional<std::pair<double, double>> zoom_;
};

}  // namespace

QWidget* make_sweeps_page(Session& session) { return new SweepsPage(session); }

}  // namespace fusescope::ui
