#pragma once

#include <QCoreApplication>
#include <QThreadPool>

namespace fusescope::ui {

// Qt paints large areas through its global pool, so slow work there would make the window wait.
inline QThreadPool* work_pool() {
  static auto* const kPool = new QThreadPool(QCoreApplication::instance());
  return kPool;
}

}  // namespace fusescope::ui
