#pragma once

#include <QWidget>
#include <functional>

#include "ui/models/job.h"

namespace fusescope::ui {

// Starts `fusescope record` or `fusescope sweep`, which check what was typed.
[[nodiscard]] QWidget* make_record_form(Job& job, const std::function<void()>& go_back);

}  // namespace fusescope::ui
