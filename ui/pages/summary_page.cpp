#include <QHeaderView>
#include <QLayout>
#include <QScrollArea>

#include "core/draw/bar_drawings.h"
#include "core/report/overview.h"
#include "core/views/cells.h"
#include "ui/models/text.h"
#include "ui/pages/pages.h"
#include "ui/widgets/drawing_view.h"
#include "ui/widgets/parts.h"
#include "ui/widgets/table_view.h"

namespace fusescope::ui {

namespace {

class SummaryPage : public QScrollArea {
 public:
  SummaryPage() {
    constexpr int kTallestBarsPixels = 420;
    steps_->follow_height(kTallestBarsPixels);
    leading_->horizontalHeader()->setStretchLastSection(true);
    QWidget* column = make_column({{make_column({{make_heading({}, "Findings")}, {findings_}})},
                                   {make_column({{make_heading({}, "The step")}, {no_steps_}, {steps_}})},
                                   {regions_},
                                   {make_column({{make_heading({}, "Machine and versions")}, {machine_}})},
                                   {new QWidget, 1}});
    column->layout()->setSpacing(10);
    setWidgetResizable(true);
    setFrameShape(QFrame::NoFrame);
    setWidget(column);
  }

  void show_run(const std::shared_ptr<const OpenRun>& open) {
    const RunResults& results = open->results;
    QStringList lines;
    for (std::size_t row = 0; row < results.summary.rows.size(); ++row)
      lines << QString::fromUtf8("\u2022 ") + to_qt(text_at(results.summary, row, "finding"));
    findings_->setText(lines.isEmpty() ? "Nothing stands out. The other pages have the data."
                                       : lines.join('\n'));
    const std::vector<StepFigures> figures = step_figures(open->run);
    steps_->set_maker([figures, open](double width) { return steps_drawing(figures, width); });
    steps_->setVisible(!figures.empty());
    no_steps_->setVisible(figures.empty());
    note_->setText(to_qt(results.ratio_note()) + " Double-click a row to compare its providers.");
    leading_->set_table(leading_regions(results.regions));
    leading_->fit_height();
    regions_->setVisible(!open->run.regions.empty());
    machine_->setText(to_qt(results.machine + "\n" + versions_text(open->run)));
  }

  void follow(Session& session) {
    connect(&session, &Session::opened, this, [this, &session] { show_run(session.shared()); });
    connect(&session, &Session::selection_changed, this,
            [this, &session] { leading_->select_row(session.selected_row()); });
    connect(leading_, &TableView::row_chosen, &session, &Session::select_row);
    connect(leading_, &TableView::activated, this, [&session] { emit session.page_wanted("compare"); });
  }

 private:
  QLabel* findings_ = make_label("findings");
  QLabel* no_steps_ =
      make_label("steps hint", "This run has no whole step. `fusescope record SCRIPT.py` times one.");
  DrawingView* steps_ = new DrawingView("steps");
  TableView* leading_ = new TableView("leading regions");
  QLabel* note_ = make_label("leading note");
  QWidget* regions_ = make_column({{make_heading({}, "The regions worth most")}, {note_}, {leading_}});
  QLabel* machine_ = make_label("machine");
};

}  // namespace

QWidget* make_summary_page(Session& session) {
  auto* page = new SummaryPage;
  page->follow(session);
  return page;
}

QWidget* make_summary_preview(const std::shared_ptr<const OpenRun>& outline) {
  auto* page = new SummaryPage;
  page->show_run(outline);
  return page;
}

}  // namespace fusescope::ui
