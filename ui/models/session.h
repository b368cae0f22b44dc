#pragma once

#include <QObject>
#include <QPointer>
#include <QSettings>
#include <QStringList>
#include <atomic>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>

#include "core/pages/pages.h"

namespace fusescope::ui {

[[nodiscard]] std::filesystem::path native_path(const QString& path);

struct OpenRun {
  QString path;  // The first of `paths`
  QStringList paths;
  Run run;
  Results results;
  page::Block summary;  // Composed at once, since it is what the window opens with
};

// The open run and the selected region, which the pages share without knowing of each other. Reading and
// exporting happen on a pool thread, and end in a signal.
class Session : public QObject {
  Q_OBJECT

 public:
  using QObject::QObject;

  // A later call overtakes this one. After a failure, the run that was open stays open.
  void open(const QStringList& paths);
  void open(const QString& path) { open(QStringList{path}); }
  void cancel_opening();
  // Empty unless files are being opened.
  [[nodiscard]] std::optional<double> share_read() const;
  void export_report(const QString& path);
  // `content` runs on a pool thread. The file dialog has asked about replacing, but inputs never are.
  void export_file(const QString& path, std::function<std::string()> content);
  void select_region(const std::string& id);
  // What the user does. Both may select a region.
  void choose(page::Choice& choice, std::optional<std::size_t> option);
  void go(const page::Destination& destination);
  // Brings a choice to the selected region, starting from `option`.
  void follow(page::Choice& choice, std::optional<std::size_t> option);
  // Where the timeline is to go. That waits here while the timeline is being made.
  [[nodiscard]] std::optional<page::Destination> take_arrival() {
    return std::exchange(arrival_, std::nullopt);
  }

  void set_baseline(const QString& path);
  // With the baseline, which is read only if a page asks for it.
  [[nodiscard]] page::Wishes wishes() const;
  void set_recent(const QStringList& paths);
  [[nodiscard]] const QStringList& recent() const { return recent_; }

  // Null until a run is open.
  [[nodiscard]] const OpenRun* current() const { return current_.get(); }

  // For whatever points into the run, and may outlast its being open.
  [[nodiscard]] std::shared_ptr<const OpenRun> shared() const { return current_; }

  [[nodiscard]] const std::string& selected_id() const { return selected_id_; }

  // `work()` runs on a pool thread. `show` gets its result on this one, if that run is still open.
  template <typename Work, typename Show>
  void compute(QObject* receiver, const Work& work, const Show& show) {
    const auto result = std::make_shared<std::invoke_result_t<Work>>();
    run_aside(
        receiver, [open = current_, result, work] { *result = work(); },
        [this, open = current_, result, show] {
          if (open == current_) show(*result);
        });
  }

  // Whether any result is still to come.
  [[nodiscard]] bool is_busy() const { return pending_ > 0; }

  QPointer<QSettings> settings;  // Where the layout is remembered, if anywhere

 signals:
  void settled();
  void opening(const QString& path);
  // For a large run, before `opened` or `failed`. Only its summary may be shown.
  void outlined(const std::shared_ptr<const fusescope::ui::OpenRun>& outline);
  void opened();
  void exported(const QString& path);
  void failed(const QString& message);
  void selection_changed();
  void baseline_changed();
  void recent_changed(const QStringList& paths);
  void chose(const fusescope::page::Choice* choice);
  void went(const fusescope::page::Destination& destination);
  void commanded(fusescope::page::Command command);

 private:
  struct Reading {
    std::atomic<double> share = 0;
    std::atomic<bool> is_cancelled = false;
  };

  // `finish` runs on this thread, unless `work` threw or the receiver is gone.
  void run_aside(QObject* receiver, std::function<void()> work, std::function<void()> finish);
  void read_whole(const std::shared_ptr<OpenRun>& loaded);
  void adopt(std::shared_ptr<const OpenRun> run);

  std::shared_ptr<const OpenRun> current_;
  std::string selected_id_;
  std::optional<page::Destination> arrival_;
  QString baseline_;
  QStringList recent_;
  std::shared_ptr<Reading> reading_;
  int pending_ = 0;
};

}  // namespace fusescope::ui
