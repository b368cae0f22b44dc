#include <QFileDialog>
#include <QHeaderView>
#include <QPushButton>

#include "core/import/import.h"
#include "core/views/cells.h"
#include "core/views/diff.h"
#include "core/views/wording.h"
#include "ui/models/text.h"
#include "ui/pages/pages.h"
#include "ui/widgets/parts.h"
#include "ui/widgets/table_view.h"

namespace fusescope::ui {

QWidget* make_diff_page(Session& session) {
  QLabel* note = make_label(
      "diff note",
      "Choose an earlier run or trace to see what has changed. In a terminal: fusescope diff BASE NEW");
  QPushButton* choose = make_button("choose baseline", "Choose a baseline...");
  auto* table = new TableView("diff");
  table->horizontalHeader()->setStretchLastSection(true);
  QWidget* page = make_column({{make_row({{note, 3}, {choose}, {table->make_search_box(), 1}})}, {table, 1}});

  const auto compare = [=, &session] {
    const QString path = session.baseline();
    if (path.isEmpty() || session.current() == nullptr) return;
    table->set_table(Table{});
    note->setText("Against " + path);
    session.compute(
        page, [path](const Run& run) { return diff_runs(open_file(native_path(path)), run); },
        [=, &session](const std::vector<DiffRow>& diff) {
          if (path != session.baseline()) return;
          QString text;
          for (const std::string& sentence : diff_lead(diff)) text += to_qt(quoted_code(sentence)) + '\n';
          note->setText(text + "Against " + path + ": " + to_qt(diff_counts(diff)) +
                        ". A ratio above 1 means that this run is slower.");
          table->set_table(with_region_names(diff_table(diff), session.current()->run));
        });
  };
  QObject::connect(&session, &Session::opened, page, compare);
  QObject::connect(&session, &Session::baseline_changed, page, compare);
  QObject::connect(choose, &QPushButton::clicked, page, [=, &session] {
    const QString path = QFileDialog::getOpenFileName(page, "Choose a baseline");
    if (!path.isEmpty()) session.set_baseline(path);
  });
  QObject::connect(table, &TableView::row_chosen, page, [=, &session](std::size_t row) {
    if (is_known(table->table().at(row, "region")))
      session.select_region(text_at(table->table(), row, "region"));
  });
  return page;
}

}  // namespace fusescope::ui
