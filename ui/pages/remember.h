#pragma once

#include <QSettings>

#include "ui/pages/main_window.h"

namespace fusescope::ui {

// Restores the recent files, the theme, the layout and the Record form now, and keeps them for the next
// start.
void remember(MainWindow& window, QSettings& settings);

}  // namespace fusescope::ui
