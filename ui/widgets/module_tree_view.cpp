#include "ui/widgets/module_tree_view.h"

#include <QHeaderView>

#include "core/model/quantity_text.h"
#include "core/trace/module_tree.h"
#include "ui/models/text.h"

namespace fusescope::ui {

ModuleTreeView::ModuleTreeView(const QString& name, QWidget* parent) : QTreeWidget(parent) {
  setObjectName(name);
  setAccessibleName(name);
  setUniformRowHeights(true);
  setIndentation(12);
  setHeaderLabels({"Module", "Forward", "Backward"});
  header()->setStretchLastSection(false);
  header()->setSectionResizeMode(0, QHeaderView::Stretch);
  for (const int column : {1, 2}) {
    headerItem()->setTextAlignment(column, Qt::AlignRight | Qt::AlignVCenter);
    headerItem()->setToolTip(column, "Device time per step, children included");
    setColumnWidth(column, fontMetrics().horizontalAdvance("  000.0 ms  "));
  }
}

void ModuleTreeView::show_step(const RealStep& step) {
  constexpr int kOpenDepth = 2;
  const QSignalBlocker blocker(this);
  clear();
  setCurrentItem(new QTreeWidgetItem(this, {"The whole step"}));
  std::vector<QTreeWidgetItem*> holders{invisibleRootItem()};
  for (const ModuleFigures& figures : module_tree(step)) {
    const TracedModule& module = *figures.module;
    std::string name = module.path;
    if (module.parent && name.starts_with(*module.parent + ".")) name.erase(0, module.parent->size() + 1);
    if (!name.starts_with(module.class_name)) name += " (" + module.class_name + ")";
    holders.resize(figures.depth + 1);
    auto* item = new QTreeWidgetItem(holders.back(), {to_qt(name), to_qt(time_text(figures.forward_us)),
                                                      to_qt(time_text(figures.backward_us))});
    item->setData(0, Qt::UserRole, QByteArray::fromStdString(module.path));
    item->setToolTip(0, as_rich_text(to_qt(module.path + "\n" + module.class_name)));
    for (const int column : {1, 2}) item->setTextAlignment(column, Qt::AlignRight | Qt::AlignVCenter);
    item->setExpanded(figures.depth < kOpenDepth);
    holders.push_back(item);
  }
}

std::optional<std::string> ModuleTreeView::chosen_module() const {
  const QVariant path = currentItem() == nullptr ? QVariant() : currentItem()->data(0, Qt::UserRole);
  return path.isValid() ? std::optional(path.toByteArray().toStdString()) : std::nullopt;
}

}  // namespace fusescope::ui
