#pragma once

#include <QTreeWidget>

#include "core/pages/blocks.h"

namespace fusescope::ui {

class TreeView : public QTreeWidget {
 public:
  explicit TreeView(const QString& name);

  // Selects the first row, without a signal.
  void show_tree(const page::Tree& tree);
  [[nodiscard]] std::size_t current_row() const { return currentItem()->data(0, Qt::UserRole).toULongLong(); }
};

}  // namespace fusescope::ui
