#include <QTabWidget>

#include "core/report/cells.h"
#include "ui/pages/pages.h"
#include "ui/widgets/parts.h"
#include "ui/widgets/plot_view.h"
#include "ui/widgets/table_view.h"

namespace fusescope::ui {
namespace {

QWidget* with_search(TableView* table, const QString& note) {
  return make_column(
      {{make_row({{make_label("note", note), 3}, {table->make_search_box(), 1}})}, {table, 1}});
}

}  // namespace

QWidget* make_kernels_page(Session& session) {
  auto* kernels = new TableView("kernels");
  auto* configs = new TableView("configs");
  auto* plot = new PlotView("bandwidth");
  auto* tabs = new QTabWidget;
  tabs->setObjectName("kernel tabs");
  tabs->setDocumentMode(true);
  tabs->setTabBarAutoHide(true);
  tabs->addTab(with_search(kernels,
                           "Isolated kernels ran with a cold cache. GB/s and % peak come from the modelled "
                           "bytes of one launch."),
               "Kernels");
  QWidget* configs_pane = with_search(configs, "The autotuning candidates of each Triton kernel.");
  QWidget* page = make_splitter(Qt::Vertical, {{tabs, 52}, {plot, 48}});
  tabs->addTab(configs_pane, "Autotuning candidates");

  QObject::connect(&session, &Session::opened, page, [=](const RunResults& results) {
    kernels->set_table(results.kernels);
    configs->set_table(results.configs.value_or(Table{}));
    // A removed pane stays a child of the tabs, which then hide their bar.
    tabs->removeTab(tabs->indexOf(configs_pane));
    if (results.configs) tabs->addTab(configs_pane, "Autotuning candidates");
    plot->set_plot(results.bandwidth);
  });
  const auto choose = [=, &session](std::size_t row) {
    kernels->select_row(row);
    plot->select_row(row);
    if (is_known(kernels->table().at(row, "region")))
      session.select_region(text_at(kernels->table(), row, "region"));
  };
  QObject::connect(kernels, &TableView::row_chosen, page, choose);
  QObject::connect(plot, &PlotView::row_chosen, page, choose);
  return page;
}

}  // namespace fusescope::ui
