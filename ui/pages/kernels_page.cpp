#include <QLineEdit>
#include <QTabWidget>

#include "core/report/overview.h"
#include "core/views/cells.h"
#include "ui/models/text.h"
#include "ui/pages/pages.h"
#include "ui/widgets/parts.h"
#include "ui/widgets/plot_view.h"
#include "ui/widgets/table_view.h"

namespace fusescope::ui {
namespace {

QWidget* with_search(TableView* table, QLabel* note) {
  return make_column({{make_row({{note, 3}, {table->make_search_box(), 1}})}, {table, 1}});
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
  QLabel* note = make_label("kernels note");
  tabs->addTab(with_search(kernels, note), "Kernels");
  QWidget* configs_pane =
      with_search(configs, make_label({}, "The autotuning candidates of each Triton kernel."));
  auto* ncu = new QLineEdit;
  ncu->setObjectName("ncu command");
  ncu->setAccessibleName("Nsight Compute command");
  ncu->setPlaceholderText("Choose a GPU kernel for a command that profiles it with Nsight Compute");
  ncu->setReadOnly(true);
  QWidget* page = with_hint(
      make_splitter(Qt::Vertical, {{make_column({{tabs, 1}, {ncu}}), 55}, {plot, 45}}), session, "kernels",
      [](const Run& run) { return run.measurements.empty() && run.kernel_profiles.empty(); },
      "This run has no kernels. Each of these finds some:\n\nfusescope trace SCRIPT.py\nfusescope record "
      "SCRIPT.py\nfusescope import TRACE.json");
  tabs->addTab(configs_pane, "Autotuning candidates");

  QObject::connect(&session, &Session::opened, page, [=, &session](const RunResults& results) {
    kernels->share_table({session.shared(), &session.current()->results.kernels});
    note->setText(to_qt(kernels_note(results.kernels)));
    ncu->clear();
    configs->set_table(results.configs.value_or(Table{}));
    // A removed pane stays a child of the tabs, which then hide their bar.
    tabs->removeTab(tabs->indexOf(configs_pane));
    if (results.configs) tabs->addTab(configs_pane, "Autotuning candidates");
    plot->set_plot(results.bandwidth);
  });
  const auto show_kernel = [=, &session](std::size_t row) {
    kernels->select_row(row);
    plot->select_row(row);
    const OpenRun& open = *session.current();
    ncu->setText(to_qt(ncu_command(open.run, open.path.toStdString(), kernels->table(), row)));
    ncu->setCursorPosition(0);
  };
  QObject::connect(&session, &Session::selection_changed, page, [=, &session] {
    const Table& table = kernels->table();
    const auto is_selected = [&, column = table.column_index("region")](const std::vector<Cell>& row) {
      const auto* region = std::get_if<std::string>(&row[column]);
      return region != nullptr && *region == session.selected_id();
    };
    if (plot->selected_row() && is_selected(table.rows.at(*plot->selected_row()))) return;
    const auto first = std::ranges::find_if(table.rows, is_selected);
    if (first != table.rows.end()) show_kernel(first - table.rows.begin());
  });
  const auto choose = [=, &session](std::size_t row) {
    show_kernel(row);
    if (is_known(kernels->table().at(row, "region")))
      session.select_region(text_at(kernels->table(), row, "region"));
  };
  QObject::connect(kernels, &TableView::row_chosen, page, choose);
  QObject::connect(plot, &PlotView::row_chosen, page, choose);
  return page;
}

}  // namespace fusescope::ui
