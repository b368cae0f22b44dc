#include <QHeaderView>
#include <QLayout>
#include <QScrollArea>

#include "core/report/bar_drawings.h"
#include "core/report/cells.h"
#include "core/report/overview.h"
#include "ui/models/text.h"
#include "ui/pages/pages.h"
#include "ui/widgets/drawing_view.h"
#include "ui/widgets/parts.h"
#include "ui/widgets/table_view.h"

namespace fusescope::ui {

QWidget* make_summary_page(Session& session) {
  constexpr int kTallestBarsPixels = 420;
  QLabel* findings = make_label("findings");
  QLabel* no_steps =
      make_label("steps hint", "This run has no whole step. `fusescope record SCRIPT.py` times one.");
  auto* steps = new DrawingView("steps");
  steps->follow_height(kTallestBarsPixels);
  auto* leading = new TableView("leading regions");
  leading->horizontalHeader()->setStretchLastSection(true);
  QLabel* note = make_label("leading note");
  QWidget* regions = make_column({{make_heading({}, "The regions worth most")}, {note}, {leading}});
  QLabel* machine = make_label("machine");
  QWidget* column = make_column({{make_column({{make_heading({}, "Findings")}, {findings}})},
                                 {make_column({{make_heading({}, "The step")}, {no_steps}, {steps}})},
                                 {regions},
                                 {make_column({{make_heading({}, "Machine and versions")}, {machine}})},
                                 {new QWidget, 1}});
  column->layout()->setSpacing(10);
  auto* page = new QScrollArea;
  page->setWidgetResizable(true);
  page->setFrameShape(QFrame::NoFrame);
  page->setWidget(column);

  QObject::connect(&session, &Session::opened, page, [=, &session](const RunResults& results) {
    const Run& run = session.current()->run;
    QStringList lines;
    for (std::size_t row = 0; row < results.summary.rows.size(); ++row)
      lines << QString::fromUtf8("\u2022 ") + to_qt(text_at(results.summary, row, "finding"));
    findings->setText(lines.isEmpty() ? "Nothing stands out. The other pages have the data."
                                      : lines.join('\n'));
    const std::vector<StepFigures> figures = step_figures(run);
    steps->set_maker(
        [figures, open = session.shared()](double width) { return steps_drawing(figures, width); });
    steps->setVisible(!figures.empty());
    no_steps->setVisible(figures.empty());
    note->setText(to_qt(results.ratio_note) + " Double-click a row to compare its providers.");
    leading->set_table(leading_regions(results.regions));
    leading->fit_height();
    regions->setVisible(!run.regions.empty());
    machine->setText(to_qt(results.machine + "\n" + versions_text(run)));
  });
  QObject::connect(&session, &Session::selection_changed, page,
                   [=, &session] { leading->select_row(session.selected_row()); });
  QObject::connect(leading, &TableView::row_chosen, page,
                   [&session](std::size_t row) { session.select_row(row); });
  QObject::connect(leading, &TableView::activated, page, [&session] { emit session.page_wanted("compare"); });
  return page;
}

}  // namespace fusescope::ui
