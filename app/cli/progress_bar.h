#pragma once

#include <chrono>
#include <string>

#include "core/import/import.h"
#include "core/regions/record/options.h"

namespace fusescope::cli {

// Draws on standard error: one line that is redrawn on a terminal, and an occasional line in a log.
class ProgressBar {
 public:
  // `items` is what Progress::regions counts.
  explicit ProgressBar(std::string items = "regions");
  ~ProgressBar() { clear(); }
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;

  // Reports to this bar, and wants to stop after Ctrl-C.
  [[nodiscard]] RecordObserver observer();
  [[nodiscard]] ImportOptions import_options();

 private:
  void update(const Progress& progress);
  void draw(double share, const std::string& text, bool is_last);
  void print(const std::string& message);
  void clear();

  std::string items_;
  bool on_terminal_;
  bool drawn_ = false;
  std::string last_line_;
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
  std::chrono::steady_clock::time_point next_draw_;
};

}  // namespace fusescope::cli
