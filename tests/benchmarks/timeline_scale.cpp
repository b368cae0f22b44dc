// The Step page on a timeline of a million events, which repeat those of a real trace.
//
//   ninja -C build timeline_scale
//   build/bin/timeline_scale FILE    writes the run if it is missing; run it again to measure

#include <fmt/core.h>

#include <QApplication>
#include <QElapsedTimer>
#include <QEventLoop>
#include <QFileInfo>
#include <algorithm>
#include <cmath>

#include "core/import/import.h"
#include "core/stats/quantile.h"
#include "core/store/writer.h"
#include "core/timeline/timeline_lanes.h"
#include "ui/pages/main_window.h"
#include "ui/widgets/timeline_view.h"

namespace fusescope::ui {
namespace {

constexpr std::size_t kEvents = 1'000'000;

void write_long_run(const std::string& path) {
  Run run = open_file(FUSESCOPE_TEST_DATA "/import/h100_planted_sync.json.gz");
  const std::int64_t period_ns = timeline_of(run).length_ns;
  const std::int64_t zero_ns = timeline_of(run).processes.at(0)->zero_ns;
  Trace& trace = run.traces.at(0);
  // Only what is drawn counts.
  std::erase_if(trace.scopes, [&](const Scope& scope) {
    const Label& label = trace.labels[scope.label];
    return label.kind != ScopeKind::kStep &&
           (!lane_kind_of(label) || scope.start_ns < zero_ns || scope.end_ns > zero_ns + period_ns);
  });
  const Trace original = trace;
  for (std::int32_t copy = 1; trace.scopes.size() + trace.launches.size() < kEvents; ++copy) {
    const std::int32_t id_shift = copy * 1'000'000;
    for (Scope scope : original.scopes) {
      for (std::int64_t* ns : {&scope.start_ns, &scope.end_ns}) *ns += copy * period_ns;
      if (scope.correlation > 0) scope.correlation += id_shift;
      if (scope.sequence != kNoSequence) scope.sequence += id_shift;
      trace.scopes.push_back(scope);
    }
    for (Launch launch : original.launches) {
      launch.start_ns += copy * period_ns;
      for (std::int64_t* id : {&launch.correlation, &launch.op_correlation}) *id += id_shift;
      trace.launches.push_back(launch);
    }
  }
  const ScopeIndex sorted(trace);  // As every import and recording leaves them
  const RunWriter writer(path, false, run);
  fmt::print("Wrote {} events.\n", trace.scopes.size() + trace.launches.size());
}

// From the whole timeline down to 20 us, with a few frames of panning at each size.
std::vector<double> frames_ms(TimelineView& view) {
  constexpr int kPansPerZoom = 8;
  const TimeRange whole = view.range();
  std::vector<double> times_ms;
  for (int zoom = 0; whole.ns() / std::pow(1.4, zoom) > 20e3; ++zoom) {
    const double ns = whole.ns() / std::pow(1.4, zoom);
    for (int pan = 0; pan < kPansPerZoom; ++pan) {
      QElapsedTimer timer;
      timer.start();
      const double from_ns = (whole.ns() - ns) / 2 + pan * ns / 20;
      view.set_range({from_ns, from_ns + ns});
      view.viewport()->repaint();
      times_ms.push_back(static_cast<double>(timer.nsecsElapsed()) / 1e6);
    }
  }
  return times_ms;
}

int measure_timeline(const QString& path) {
  MainWindow window({});
  window.show_page("step");
  window.resize(1920, 1080);
  window.show();
  QElapsedTimer timer;
  timer.start();
  QEventLoop loop;
  QObject::connect(&window.session(), &Session::settled, &loop, &QEventLoop::quit);
  window.session().open(path);
  loop.exec();
  QCoreApplication::processEvents();
  window.repaint();
  const qint64 open_ms = timer.elapsed();
  auto& view = *window.findChild<TimelineView*>("timeline");
  std::size_t spans = 0;
  for (const Lane& lane : view.timeline().lanes) {
    for (const SpanRow& row : lane.rows) spans += row.size();
  }
  if (spans < kEvents) return 2;
  const std::vector<double> times_ms = frames_ms(view);
  const double slow_ms = *quantile(times_ms, 0.99);
  fmt::print(
      "{} spans are shown after {} ms (target 2000). Of {} frames, the median takes {:.1f} ms, the 0.99 "
      "quantile "
      "{:.1f} ms (target 33.3) and the longest {:.1f} ms.\n",
      spans, open_ms, times_ms.size(), *median(times_ms), slow_ms, std::ranges::max(times_ms));
  return open_ms <= 2000 && slow_ms <= 1000.0 / 30 ? 0 : 1;
}

}  // namespace
}  // namespace fusescope::ui

int main(int argc, char** argv) {
  if (argc != 2) return 2;
  qputenv("QT_QPA_PLATFORM", "offscreen");
  const QApplication application(argc, argv);
  if (QFileInfo::exists(argv[1])) return fusescope::ui::measure_timeline(argv[1]);
  fusescope::ui::write_long_run(argv[1]);
  return 0;
}
