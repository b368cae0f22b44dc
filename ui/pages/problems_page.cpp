#include "core/views/cells.h"
#include "core/views/wording.h"
#include "ui/pages/pages.h"
#include "ui/widgets/parts.h"
#include "ui/widgets/table_view.h"

namespace fusescope::ui {

QWidget* make_problems_page(Session& session) {
  QLabel* heading = make_heading("problems heading");
  auto* problems = new TableView("problems");
  auto* facts = new TableView("facts");
  problems->wrap_last_column();
  facts->wrap_last_column();
  QWidget* facts_bar = make_row(
      {{make_heading("facts heading", "Command, machine and versions"), 3}, {facts->make_search_box(), 1}});
  QWidget* page = make_splitter(Qt::Vertical, {{make_column({{heading}, {problems, 1}}), 40},
                                               {make_column({{facts_bar}, {facts, 1}}), 60}});

  QObject::connect(&session, &Session::opened, page, [=](const RunResults& results) {
    heading->setText(results.problems.rows.empty() ? "No data was skipped, lost or doubtful"
                                                   : "Skipped, lost or doubtful data");
    Table shown = results.problems;
    for (std::size_t row = 0; row < shown.rows.size(); ++row)
      shown.rows[row][shown.column_index("message")] = quoted_code(text_at(shown, row, "message"));
    problems->set_table(std::move(shown));
    facts->set_table(results.facts);
  });
  return page;
}

}  // namespace fusescope::ui
