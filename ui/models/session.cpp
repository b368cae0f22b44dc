#include "ui/models/session.h"

#include <QFile>
#include <QFileInfo>
#include <QFutureWatcher>
#include <QPointer>
#include <QtConcurrentRun>
#include <algorithm>

#include "core/report/html.h"
#include "core/store/reader.h"

namespace fusescope::ui {
namespace {

std::filesystem::path native_path(const QString& path) { return QFile::encodeName(path).toStdString(); }

}  // namespace

void Session::run_aside(QObject* receiver, std::function<void()> work, std::function<void()> finish) {
  ++pending_;
  auto* watcher = new QFutureWatcher<QString>(this);
  connect(watcher, &QFutureWatcherBase::finished, this,
          [this, watcher, alive = QPointer(receiver), finish = std::move(finish)] {
            if (!watcher->result().isNull()) {
              emit failed(watcher->result());
            } else if (alive) {
              finish();
            }
            watcher->deleteLater();
            if (--pending_ == 0) emit settled();
          });
  watcher->setFuture(QtConcurrent::run([work = std::move(work)] {
    try {
      work();
      return QString();
    } catch (const std::exception& error) {
      return QString::fromUtf8(error.what());
    }
  }));
}

void Session::open(const QString& path) {
  emit opening(path);
  const auto loaded = std::make_shared<OpenRun>(OpenRun{QFileInfo(path).absoluteFilePath()});
  const auto failure = std::make_shared<std::optional<QString>>();
  const auto read = [loaded, failure, path] {
    try {
      loaded->run = read_run(native_path(path));
      loaded->results = results_of(loaded->run);
    } catch (const std::exception& error) {
      *failure = QString::fromUtf8(error.what());
    }
  };
  run_aside(this, read, [this, loaded, failure, request = ++latest_request_] {
    if (request != latest_request_) return;
    *failure ? emit failed(**failure) : adopt(loaded);
  });
}

void Session::export_report(const QString& path) {
  if (!current_) return;
  run_aside(
      this,
      [source = current_, path] { write_report(source->run, native_path(source->path), native_path(path)); },
      [this, path] { emit exported(path); });
}

void Session::export_file(const QString& path, std::function<std::string()> content) {
  run_aside(
      this, [path, content = std::move(content)] { write_export(native_path(path), content()); },
      [this, path] { emit exported(path); });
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
