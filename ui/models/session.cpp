#include "ui/models/session.h"

#include <QFile>
#include <QFileInfo>
#include <QFutureWatcher>
#include <QtConcurrentRun>
#include <algorithm>

#include "core/report/html.h"
#include "core/store/reader.h"

namespace fusescope::ui {
namespace {

struct Outcome {
  std::shared_ptr<const OpenRun> run;  // Null after a failure
  QString error;
};

std::filesystem::path native_path(const QString& path) { return QFile::encodeName(path).toStdString(); }

// Calls `finish` on the owner's thread, unless the owner is gone by then.
template <typename Work, typename Finish>
void in_background(QObject* owner, Work work, Finish finish) {
  auto* watcher = new QFutureWatcher<Outcome>(owner);
  QObject::connect(watcher, &QFutureWatcherBase::finished, owner, [watcher, finish] {
    finish(watcher->result());
    watcher->deleteLater();
  });
  watcher->setFuture(QtConcurrent::run([work]() -> Outcome {
    try {
      return {.run = work()};
    } catch (const std::exception& error) {
      return {.error = QString::fromUtf8(error.what())};
    }
  }));
}

}  // namespace

void Session::open(const QString& path) {
  emit opening(path);
  const auto read = [path] {
    auto loaded =
        std::make_shared<OpenRun>(OpenRun{QFileInfo(path).absoluteFilePath(), read_run(native_path(path))});
    loaded->results = results_of(loaded->run);
    return loaded;
  };
  in_background(this, read, [this, request = ++latest_request_](const Outcome& outcome) {
    if (request != latest_request_) return;
    if (outcome.run) {
      adopt(outcome.run);
    } else {
      emit failed(outcome.error);
    }
  });
}

void Session::export_report(const QString& path) {
  if (!current_) return;
  const auto write = [source = current_, path] {
    write_report(source->run, native_path(source->path), native_path(path));
    return source;
  };
  in_background(this, write, [this, path](const Outcome& outcome) {
    if (outcome.run) {
      emit exported(path);
    } else {
      emit failed(outcome.error);
    }
  });
}

void Session::select_region(const std::string& id) {
  if (id == selected_id_) return;
  selected_id_ = id;
  emit selection_changed();
}

const RegionResults* Session::selected_region() const {
  if (!current_) return nullptr;
  const std::vector<RegionResults>& regions = current_->results.by_region;
  const auto found = std::ranges::find(regions, selected_id_, &RegionResults::id);
  return found == regions.end() ? nullptr : &*found;
}

// Ids are stable across runs, so the selection outlives a reload.
void Session::adopt(std::shared_ptr<const OpenRun> run) {
  current_ = std::move(run);
  const RunResults& results = current_->results;
  if (selected_region() == nullptr && !results.by_region.empty()) selected_id_ = results.by_region.front().id;
  emit opened(results);
  emit selection_changed();
}

}  // namespace fusescope::ui
