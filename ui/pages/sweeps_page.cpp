#include "ui/pages/pages.h"

namespace fusescope::ui {

QWidget* make_sweeps_page(Session& /*session*/) { return new QWidget; }

}  // namespace fusescope::ui
