#include <QComboBox>
#include <QHeaderView>
#include <QPushButton>
#include <QTabWidget>

#include "core/model/strings.h"
#include "core/pages/bar_drawings.h"
#include "core/report/overview.h"
#include "ui/models/text.h"
#include "ui/pages/pages.h"
#include "ui/widgets/drawing_view.h"
#include "ui/widgets/parts.h"
#include "ui/widgets/plot_view.h"
#include "ui/widgets/region_details.h"
#include "ui/widgets/table_view.h"

namespace fusescope::ui {
namespace {

class ComparePage : public QWidget {
 public:
  explicit ComparePage(Session& session) : session_(session) {
    table_->horizontalHeader()->setStretchLastSection(true);
    for (const TimeKind& kind : kTimeKinds) kind_->addItem(to_qt(kind.title));
    kind_->setSizeAdjustPolicy(QComboBox::AdjustToContents);
    kind_->setToolTip("For the table above, the ratios, the scatter and the samples");
    repro_->setToolTip("Writes a folder for a bug report. This executes the region's source to confirm it.");
    auto* charts = new QTabWidget;
    charts->setObjectName("charts");
    charts->setDocumentMode(true);
    charts->addTab(ratios_, "Ratios");
    charts->addTab(make_column({{make_row({{y_, 1}, {make_label({}, "against")}, {x_, 1}})}, {scatter_, 1}}),
                   "Scatter");
    charts->addTab(samples_, "Samples");
    charts->addTab(times_, "Cold times");
    QWidget* bar = make_row({{note_, 3}, {repro_}, {table_->make_search_box(), 1}});
    QWidget* lower =
        make_splitter(Qt::Horizontal, {{make_column({{kind_}, {charts, 1}}), 36}, {details_, 64}});
    fill(this,
         with_hint(
             make_splitter(Qt::Vertical, {{make_column({{bar}, {table_, 1}, {caveats_}}), 40}, {lower, 60}}),
             session, "compare", [](const Run& run) { return run.regions.empty(); },
             "This run has no regions. This cuts a script into regions, and times each under each "
             "compiler:\n\nfusescope record SCRIPT.py"));

    connect(&session, &Session::opened, this, &ComparePage::show_run);
    connect(&session, &Session::selection_changed, this, &ComparePage::show_selection);
    for (QComboBox* choice : {kind_, x_, y_})
      connect(choice, &QComboBox::activated, this, [this] { draw_charts(); });
    connect(repro_, &QPushButton::clicked, &session, &Session::repro_wanted);
    connect(table_, &TableView::row_chosen, &session, &Session::select_row);
    for (PlotView* plot : {times_, scatter_})
      connect(plot, &PlotView::row_chosen, &session, &Session::select_row);
    connect(ratios_, &DrawingView::box_chosen, &session, &Session::select_region);
  }

 private:
  struct Figures {
    std::vector<RatioRow> ratios;
    Plot scatter;
    Table regions;
  };

  [[nodiscard]] std::string_view kind() const { return kTimeKinds.at(kind_->currentIndex()).kind; }

  void show_run(const RunResults& results) {
    show_table(results.regions, kTimeKinds.front());
    show_banner(caveats_, to_qt(joined(results.caveats, "\n")));
    times_->set_plot(results.comparison);
    for (QComboBox* choice : {y_, x_}) {
      const QString chosen = choice->currentText();
      choice->clear();
      for (const PlotSeries& series : results.comparison.series) choice->addItem(to_qt(series.provider));
      choice->setCurrentIndex(choice->findText(chosen) >= 0 ? choice->findText(chosen)
                              : choice == x_                ? 1
                                                            : 0);
    }
    draw_charts();
  }

  void show_table(Table regions, const TimeKind& kind) {
    note_->setText(to_qt(session_.current()->results.ratio_note(kind)));
    regions.columns[regions.column_index("ops")].primary = true;  // It takes whatever width is left.
    table_->set_table(std::move(regions));
    table_kind_ = kind.kind;
  }

  void draw_charts() {
    const std::shared_ptr<const OpenRun> open = session_.shared();
    const TimeKind kind = kTimeKinds.at(kind_->currentIndex());
    // The verdicts take a while to work out, and stay the same at any width.
    session_.compute(
        this,
        [open, kind, x = x_->currentText().toStdString(), y = y_->currentText().toStdString()](const Run&) {
          const std::vector<Comparison>& comparisons = open->results.comparisons;
          return Figures{ratio_rows(comparisons, kind.kind), scatter_plot(comparisons, x, y, kind.kind),
                         regions_in_kind(open->results.regions, comparisons, kind)};
        },
        [this, open, kind, request = ++latest_request_](Figures& figures) {
          if (request != latest_request_) return;
          if (kind.kind != table_kind_) show_table(std::move(figures.regions), kind);
          ratios_->set_maker(
              [open, rows = std::move(figures.ratios)](double width) { return ratios_drawing(rows, width); });
          scatter_->set_plot(figures.scatter);
          show_selection();
        });
  }

  void show_selection() {
    const std::optional<std::size_t> row = session_.selected_row();
    table_->select_row(row);
    times_->select_row(row);
    scatter_->select_row(row);
    ratios_->light({session_.selected_id()});
    samples_->set_maker([open = session_.shared(), row, kind = kind()](double width) {
      return row ? samples_drawing(open->results.comparisons.at(*row), kind, width) : Drawing{};
    });
    const OpenRun& open = *session_.current();
    details_->show_region(row ? region_results(open.run, open.results, *row) : RegionResults{});
  }

  Session& session_;
  QLabel* note_ = make_label("ratio note");
  QLabel* caveats_ = make_banner("caveats", kCaveatColor);
  QPushButton* repro_ = make_button("repro", "Write a repro...");
  TableView* table_ = new TableView("regions");
  QComboBox* kind_ = make_choice("kind of time");
  QComboBox* x_ = make_choice("provider across");
  QComboBox* y_ = make_choice("provider up");
  DrawingView* ratios_ = new DrawingView("ratios");
  DrawingView* samples_ = new DrawingView("samples");
  PlotView* scatter_ = new PlotView("scatter");
  PlotView* times_ = new PlotView("comparison");
  RegionDetails* details_ = new RegionDetails;
  std::string_view table_kind_;
  std::uint64_t latest_request_ = 0;
};

}  // namespace

QWidget* make_compare_page(Session& session) { return new ComparePage(session); }

}  // namespace fusescope::ui
