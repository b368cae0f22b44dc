#pragma once

#include <QWidget>

#include "ui/models/session.h"

namespace fusescope::ui {

// Has a button for each action, and lists the session's recent files.
[[nodiscard]] QWidget* make_start_page(Session& session, const QList<QAction*>& actions);

}  // namespace fusescope::ui
