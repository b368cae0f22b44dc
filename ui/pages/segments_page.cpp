#include "ui/pages/pages.h"

namespace fusescope::ui {

QWidget* make_segments_page(Session& /*session*/) { return new QWidget; }

}  // namespace fusescope::ui
