// The app on a run of 2,000 regions and a million kernel records, which are copies of the sample's.
//
//   ninja -C build app_scale
//   build/bin/app_scale FILE    writes the run if it is missing; run it again to measure

#include <SQLiteCpp/SQLiteCpp.h>
#include <fmt/core.h>
#include <sys/resource.h>

#include <QApplication>
#include <QElapsedTimer>
#include <QFileInfo>
#include <QLineEdit>
#include <QTimer>
#include <algorithm>

#include "core/store/reader.h"
#include "core/store/writer.h"
#include "ui/pages/main_window.h"
#include "ui/widgets/table_view.h"

namespace fusescope::ui {
namespace {

constexpr std::size_t kRegions = 2000;
constexpr std::size_t kKernelRecords = 1'000'000;

void write_large_run(const std::string& path) {
  const Run sample = read_run(FUSESCOPE_SAMPLE_RUN);
  Run run{.facts = sample.facts, .devices = sample.devices};
  run.kernel_profiles = sample.kernel_profiles;
  std::size_t kernels = 0;
  for (std::size_t index = 0; index < kRegions; ++index) {
    const Region& original = sample.regions[index % sample.regions.size()];
    const std::string id = fmt::format("{}{:04x}", original.id.substr(0, 8), index);
    run.regions.emplace_back(original).id = id;
    for (const Measurement& measurement : sample.measurements) {
      if (measurement.region != original.id) continue;
      run.measurements.emplace_back(measurement).region = id;
      kernels += measurement.kernels.size();
    }
  }
  const std::size_t samples = kKernelRecords / (2 * kernels) + 1;  // In each of the cold and the warm series
  std::size_t records = 0;
  for (Measurement& measurement : run.measurements) {
    for (Series& series : measurement.series) {
      series.samples.resize(std::min(samples, series.samples.size()));
      for (const Sample& kept : series.samples) records += kept.kernel_ns.size();
    }
  }
  const RunWriter writer(path, false, run);
  fmt::print("Wrote {} regions, {} kernels and {} kernel records.\n", kRegions, kernels, records);
}

// Until all that `act` started has been shown.
qint64 longest_block_ms(MainWindow& window, const std::function<void()>& act) {
  const auto is_busy = [&] {
    return window.session().is_busy() ||
           !std::ranges::all_of(window.findChildren<TableView*>(), &TableView::is_arranged);
  };
  QElapsedTimer timer;
  timer.start();
  act();
  qint64 longest_ms = 0;
  for (int calm_turns = 0; calm_turns < 5; calm_turns = is_busy() ? 0 : calm_turns + 1) {
    QCoreApplication::processEvents();
    longest_ms = std::max(longest_ms, timer.elapsed());
    usleep(1000);
    timer.restart();
  }
  return longest_ms;
}

qint64 bare_scan_ms(const std::string& path) {
  QElapsedTimer timer;
  timer.start();
  const SQLite::Database database(path);
  for (const std::string table : {"regions", "measurements", "kernels", "series", "samples"}) {
    for (SQLite::Statement rows(database, "SELECT * FROM " + table); rows.executeStep();) {
    }
  }
  return timer.elapsed();
}

std::int64_t peak_mb() {
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  return usage.ru_maxrss * 1024 / 1'000'000;
}

int measure(const QString& path) {
  const qint64 peer_ms = bare_scan_ms(path.toStdString());
  MainWindow window({});
  window.resize(1920, 1080);
  window.show();
  QElapsedTimer timer;
  timer.start();
  qint64 summary_ms = -1;
  std::int64_t summary_mb = 0;
  // Connected after the window's own, so the summary is there to be painted.
  QObject::connect(&window.session(), &Session::outlined, &window, [&] {
    window.grab();
    summary_ms = timer.elapsed();
    summary_mb = peak_mb();
  });
  const qint64 opening_ms = longest_block_ms(window, [&] { window.session().open(path); });
  fmt::print(
      "Summary after {} ms (target 1000) and {} MB (target 300). All pages after {} ms and {} MB. SQLite "
      "alone scans the rows in {} ms.\n",
      summary_ms, summary_mb, timer.elapsed(), peak_mb(), peer_ms);
  fmt::print("Longest blocks in ms (target 100, but for opening): opening {}", opening_ms);
  qint64 worst_ms = 0;
  const auto report = [&](const std::string& name, const std::function<void()>& act) {
    const qint64 block_ms = longest_block_ms(window, act);
    worst_ms = std::max(worst_ms, block_ms);
    fmt::print(", {} {}", name, block_ms);
  };
  for (const page::Page& each : page::kPages) report(each.name, [&] { window.show_page(each.name); });
  for (const auto& [page, name] : {std::pair{"compare", "regions"}, {"kernels", "kernels"}}) {
    auto* table = window.findChild<TableView*>(name);
    longest_block_ms(window, [&, page = page] { window.show_page(page); });
    report(fmt::format("sort {}", name), [&] {
      table->sortByColumn(static_cast<int>(table->table().column_index("region")), Qt::DescendingOrder);
    });
    report(fmt::format("filter {}", name),
           [&] { window.findChild<QLineEdit*>(table->objectName() + " search")->setText("7"); });
  }
  fmt::print("\n");
  return summary_ms >= 0 && summary_ms <= 1000 && summary_mb <= 300 && worst_ms <= 100 ? 0 : 1;
}

}  // namespace
}  // namespace fusescope::ui

int main(int argc, char** argv) {
  if (argc != 2) return 2;
  qputenv("QT_QPA_PLATFORM", "offscreen");
  const QApplication application(argc, argv);
  if (QFileInfo::exists(argv[1])) return fusescope::ui::measure(argv[1]);
  fusescope::ui::write_large_run(argv[1]);
  return 0;
}
