#pragma once

#include <QWidget>

#include "core/report/results.h"

class QLabel;
class QPlainTextEdit;

namespace fusescope::ui {

class TableView;

// One region: its timings, above tabs for its kernels, source lines, ops and bytes.
class RegionDetails : public QWidget {
 public:
  explicit RegionDetails(QWidget* parent = nullptr);

  void show_region(const RegionResults& region);

 private:
  QLabel* heading_;
  QLabel* verdict_;
  TableView* timings_;
  TableView* kernels_;
  TableView* source_;
  QPlainTextEdit* program_;
  TableView* traffic_;
};

}  // namespace fusescope::ui
