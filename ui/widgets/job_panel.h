#pragma once

#include <QWidget>

#include "ui/models/job.h"

namespace fusescope::ui {

// Progress, output and Stop. It shows itself when a job starts.
[[nodiscard]] QWidget* make_job_panel(Job& job);

}  // namespace fusescope::ui
