#pragma once

#include <QTreeWidget>
#include <optional>

#include "core/model/real_step.h"

namespace fusescope::ui {

// A step's modules, under a first row for the whole step.
class ModuleTreeView : public QTreeWidget {
 public:
  explicit ModuleTreeView(const QString& name, QWidget* parent = nullptr);

  // Selects the first row, without a signal.
  void show_step(const RealStep& step);
  // Its path. Empty for the whole step.
  [[nodiscard]] std::optional<std::string> chosen_module() const;
};

}  // namespace fusescope::ui
