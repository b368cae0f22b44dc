#include <QHeaderView>

#include "ui/models/text.h"
#include "ui/pages/pages.h"
#include "ui/widgets/parts.h"
#include "ui/widgets/plot_view.h"
#include "ui/widgets/region_details.h"
#include "ui/widgets/table_view.h"

namespace fusescope::ui {

QWidget* make_compare_page(Session& session) {
  QLabel* note = make_label("ratio note");
  auto* table = new TableView("regions");
  table->horizontalHeader()->setStretchLastSection(true);
  auto* plot = new PlotView("comparison");
  auto* details = new RegionDetails;
  QWidget* page = make_splitter(
      Qt::Vertical, {{make_column({{make_row({{note, 3}, {table->make_search_box(), 1}})}, {table, 1}}), 38},
                     {make_splitter(Qt::Horizontal, {{plot, 30}, {details, 70}}), 62}});

  QObject::connect(&session, &Session::opened, page, [=](const RunResults& results) {
    note->setText(to_qt(results.ratio_note));
    Table regions = results.regions;
    regions.columns[regions.column_index("ops")].primary = true;  // It takes whatever width is left.
    table->set_table(std::move(regions));
    plot->set_plot(results.comparison);
  });
  QObject::connect(&session, &Session::selection_changed, page, [=, &session] {
    const RegionResults* region = session.selected_region();
    std::optional<std::size_t> row;
    if (region != nullptr) row = region - session.current()->results.by_region.data();
    table->select_row(row);
    plot->select_row(row);
    details->show_region(region != nullptr ? *region : RegionResults{.heading = "This run has no regions."});
  });
  const auto choose = [&session](std::size_t row) {
    session.select_region(session.current()->results.by_region.at(row).id);
  };
  QObject::connect(table, &TableView::row_chosen, page, choose);
  QObject::connect(plot, &PlotView::row_chosen, page, choose);
  return page;
}

}  // namespace fusescope::ui
