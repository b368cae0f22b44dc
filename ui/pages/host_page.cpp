#include "ui/pages/pages.h"

namespace fusescope::ui {

QWidget* make_host_page(Session& /*session*/) { return new QWidget; }

}  // namespace fusescope::ui
