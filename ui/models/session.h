#pragma once

#include <QObject>
#include <QString>
#include <QtConcurrentRun>
#include <cstdint>
#include <memory>

#include "core/report/results.h"

namespace fusescope::ui {

struct OpenRun {
  QString path;
  Run run;
  RunResults results;
};

// The open run and the selected region, which the pages share without knowing of each other. Reading and
// exporting happen on a pool thread, and end in a signal.
class Session : public QObject {
  Q_OBJECT

 public:
  using QObject::QObject;

  // A later call overtakes this one. After a failure, the run that was open stays open.
  void open(const QString& path);
  void export_report(const QString& path);
  void select_region(const std::string& id);

  // Both are null where there is none.
  [[nodiscard]] const OpenRun* current() const { return current_.get(); }
  [[nodiscard]] const RegionResults* selected_region() const;

  // For each run that opens, `work(const Run&)` runs on a pool thread, and `show` gets its result on this
  // one.
  template <typename Work, typename Show>
  void derive(QObject* receiver, Work work, Show show) {
    connect(this, &Session::opened, receiver, [this, receiver, work, show] {
      QtConcurrent::run([open = current_, work] {
        return work(open->run);
      }).then(receiver, [this, open = current_, show](const std::invoke_result_t<Work, const Run&>& result) {
        if (open == current_) show(result);
      });
    });
  }

 signals:
  void opening(const QString& path);
  void opened(const fusescope::RunResults& results);
  void exported(const QString& path);
  void failed(const QString& message);
  void selection_changed();

 private:
  void adopt(std::shared_ptr<const OpenRun> run);

  std::shared_ptr<const OpenRun> current_;
  std::string selected_id_;
  std::uint64_t latest_request_ = 0;
};

}  // namespace fusescope::ui
