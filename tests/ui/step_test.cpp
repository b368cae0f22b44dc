#include <QAction>
#include <QLineEdit>
#include <QPushButton>
#include <QTextBlock>
#include <QTextBrowser>
#include <QTreeWidget>

#include "core/import/import.h"
#include "core/store/reader.h"
#include "tests/core/report_fixture.h"
#include "tests/ui/window_driver.h"
#include "ui/widgets/timeline_view.h"

namespace fusescope::ui {
namespace {

QString planted(const QString& fault) {
  return FUSESCOPE_TEST_DATA "/import/h100_planted_" + fault + ".json.gz";
}

}  // namespace

// The Summary, Step and Ops pages.
class StepDriver : public WindowDriver {
 public:
  using WindowDriver::WindowDriver;

  bool open_planted(const QString& fault) {
    window.session().open(planted(fault));
    return wait_until_open();
  }

  // Clicks the link that follows "TOPIC: " in the details, or that is all of its line.
  bool follow(const QString& start) {
    for (QTextBlock line = details().document()->begin(); line.isValid(); line = line.next()) {
      if (!line.text().startsWith(start)) continue;
      QTextCursor cursor(line);
      cursor.movePosition(QTextCursor::Right, QTextCursor::MoveAnchor,
                          start.endsWith(": ") ? static_cast<int>(start.size()) + 1 : 1);
      details().setTextCursor(cursor);
      const QPoint position = details().cursorRect().center();
      if (details().anchorAt(position).isEmpty()) return false;
      QTest::mouseClick(details().viewport(), Qt::LeftButton, {}, position);
      return settle();
    }
    return false;
  }

  [[nodiscard]] const SpanName& chosen() const {
    return view().timeline().name_of(view().selected().value());
  }

  [[nodiscard]] bool is_chosen_in_sight() const {
    const QRect box = view().box_of(view().selected().value());
    return view().isVisible() && box.width() > 10 && view().viewport()->rect().contains(box.center());
  }

  void drag(const QPoint& from, const QPoint& to) {
    QTest::mousePress(view().viewport(), Qt::LeftButton, {}, from);
    QTest::mouseMove(view().viewport(), to);
    QTest::mouseRelease(view().viewport(), Qt::LeftButton, {}, to);
  }

  [[nodiscard]] TimelineView& view() const { return *window.findChild<TimelineView*>("timeline"); }
  [[nodiscard]] QTextBrowser& details() const { return *window.findChild<QTextBrowser*>("timeline details"); }
  [[nodiscard]] QString first(const QString& name) const { return label(name).section('\n', 0, 0); }
};

class StepTest : public QObject {
  Q_OBJECT

 private slots:
  static void a_finding_leads_to_its_gap_kernel_launch_and_line() {
    StepDriver app("summary");
    QVERIFY(app.open_planted("sync"));
    QVERIFY(app.first("headline").endsWith(" ms"));
    QVERIFY(app.find<DrawingView>("phases").drawing().boxes.size() >= 6);
    QCOMPARE(app.first("finding kind"), "1. sync");
    const QString line = app.first("finding line");
    QVERIFY(line.contains(".py"));
    QVERIFY(app.first("finding advice").contains(".item()"));

    QTest::mouseClick(&app.find<QLabel>("finding text"), Qt::LeftButton);
    QVERIFY(app.settle());
    QVERIFY(app.chosen().kind == LaneKind::kIdle && app.chosen().cause == Cause::kSync);
    QVERIFY(app.is_chosen_in_sight());
    QVERIFY(app.details().toPlainText().contains(line));
    const Span gap = app.view().timeline().at(*app.view().selected());

    QVERIFY(app.follow("Kernel after: "));
    QVERIFY(app.chosen().kind == LaneKind::kWork && app.is_chosen_in_sight());
    const SpanId kernel = *app.view().selected();
    QVERIFY(app.view().timeline().at(kernel).from_ns >= gap.to_ns);
    QVERIFY(app.follow("Launch: "));
    QVERIFY(app.chosen().text.starts_with("cuda") && app.is_chosen_in_sight());
    QVERIFY(app.follow("Kernel: "));
    QVERIFY(app.view().selected() == kernel);
    QVERIFY(app.follow("Source: "));
    QVERIFY(app.chosen().kind == LaneKind::kCode && app.is_chosen_in_sight());
    QVERIFY(app.details().toPlainText().contains(QRegularExpression("File: .*\\.py")));
  }

  static void a_finding_on_ops_leads_to_a_kernel_and_its_row_and_back() {
    StepDriver app("summary");
    QVERIFY(app.open_planted("precision"));
    QCOMPARE(app.first("finding kind"), "1. precision");
    app.find<QPushButton>("finding evidence").click();
    QVERIFY(app.settle());
    QVERIFY(app.chosen().work_kind == WorkKind::kMatmul);
    const SpanId kernel = *app.view().selected();
    QVERIFY(app.follow("Show it among the ops"));
    const auto& ops = app.find<TableView>("ops");
    QVERIFY(ops.isVisible());
    QCOMPARE(WindowDriver::cell(ops, ops.currentIndex().row(), "kind").data(), "matmul");
    QCOMPARE(app.lit_rows("roofline"), std::set{static_cast<std::size_t>(ops.currentIndex().row())});
    app.view().select(std::nullopt);
    app.find<QPushButton>("op timeline").click();
    QVERIFY(app.view().selected() == kernel && app.is_chosen_in_sight());
  }

  static void the_timeline_zooms_pans_measures_and_is_searched() {
    StepDriver app("step");
    QVERIFY(app.open_planted("sync"));
    const TimeRange whole = app.view().range();
    const QPointF middle(600, 100);
    QWheelEvent wheel(middle, middle, {}, {0, 600}, {}, {}, Qt::NoScrollPhase, false);
    QCoreApplication::sendEvent(app.view().viewport(), &wheel);
    const TimeRange zoomed = app.view().range();
    QVERIFY(zoomed.ns() < whole.ns() / 5 && zoomed.from_ns > 0);
    app.drag({600, 100}, {400, 100});
    QVERIFY(app.view().range().from_ns > zoomed.from_ns);
    QCOMPARE(app.view().range().ns(), zoomed.ns());
    app.drag({300, 8}, {800, 8});
    QVERIFY(app.label("timeline stretch").contains(QRegularExpression("^[0-9.]+ ms selected. GPU idle for")));
    app.find<QAction>("timeline Fit").trigger();
    QVERIFY(app.view().range() == whole);

    app.find<QLineEdit>("timeline search").setText("STREAMSYNC");
    QVERIFY(app.settle());
    QVERIFY(app.label("timeline matches").contains(" bars, "));
    app.find<QAction>("timeline Next").trigger();
    const SpanId first = app.view().selected().value();
    QCOMPARE(app.chosen().text, "cudaStreamSynchronize");
    app.view().select(std::nullopt);
    QTest::mouseClick(app.view().viewport(), Qt::LeftButton, {}, app.view().box_of(first).center());
    QVERIFY(app.view().selected() == first);
    app.find<QAction>("timeline Next").trigger();
    QVERIFY(app.view().timeline().at(*app.view().selected()).from_ns >
            app.view().timeline().at(first).from_ns);

    app.answer_file_dialog(app.folder.filePath("timeline.json"));
    app.find<QAction>("timeline Export for Perfetto").trigger();
    QVERIFY(app.settle());
    QFile exported(app.folder.filePath("timeline.json"));
    QVERIFY(exported.open(QFile::ReadOnly) && exported.readAll().contains("\"idle: sync\""));
  }

  static void a_module_filters_the_ops_and_the_roofline() {
    StepDriver app("ops");
    QVERIFY(app.open_planted("precision"));
    const auto points = [&] { return app.boxes("roofline", true).size(); };
    const std::size_t all_points = points();
    auto& tree = app.find<QTreeWidget>("modules");
    tree.setCurrentItem(tree.findItems("Linear_0", Qt::MatchRecursive).at(0));
    QVERIFY(app.settle());
    const QStringList modules = app.column("ops", "module").split(' ');
    QCOMPARE(modules.count("Linear_0"), modules.size());
    QVERIFY(points() > 0 && points() < all_points);
    QVERIFY(app.column("ops", "device_us").contains(QRegularExpression(" [mu]s")));
  }

  static void an_op_leads_to_its_region_and_segment_graph() {
    StepDriver app("ops");
    Run run = read_run(FUSESCOPE_SAMPLE_RUN);
    Region& region = *std::ranges::find(run.regions, run.graphs.back().region, &Region::id);
    run.traces.clear();
    run.real_steps = open_file(planted("none").toStdString()).real_steps;
    std::vector<OpTotal>& ops = run.real_steps.at(0).ops;
    std::erase_if(ops, [&](const OpTotal& op) {
      return op.kind != WorkKind::kOther || name_of(op.phase) != region.direction || !op.source;
    });
    region.source = {*ops.at(0).source};
    QVERIFY(app.open(run));
    app.find<TableView>("ops").selectRow(0);
    QVERIFY(app.settle());
    QVERIFY(app.label("op note").contains(region.id.c_str()));
    app.find<QPushButton>("op segments").click();
    QVERIFY(app.settle());
    QVERIFY(app.find<DrawingView>("graph 1").isVisible());
    QCOMPARE(app.window.session().selected_id(), region.id);
  }

  static void a_tuned_run_shows_before_and_after_and_still_leads_with_its_findings() {
    StepDriver app("summary");
    QVERIFY(app.open(read_run(FUSESCOPE_SAMPLE_RUN)));
    QCOMPARE(app.first("headline"), "25.9 ms → 17.2 ms");
    const auto& switches = app.find<TableView>("switches");
    QCOMPARE(WindowDriver::cell(switches, 0, "switch").data(), "compile");
    QCOMPARE(WindowDriver::cell(switches, 3, "gain_us").data(), "-80.8 us");
    QVERIFY(app.label("tuned code").contains("model.compile()"));
    const auto top_of = [&](const QWidget& widget) { return widget.mapTo(&app.window, QPoint()).y(); };
    QVERIFY(top_of(app.find<QWidget>("finding")) < top_of(switches));
  }

  static void pages_without_a_real_step_name_the_command() {
    StepDriver app("summary");
    QVERIFY(app.open_planted("sync"));
    QVERIFY(app.find<QLabel>("kernels note").text().startsWith("Imported kernels"));
    QVERIFY(app.open(fixture::small_run()));
    for (const QString page : {"summary", "step", "ops"}) {
      app.window.show_page(page);
      QVERIFY(app.label(page + " hint").contains("fusescope trace SCRIPT.py"));
    }
    QVERIFY(app.window.findChild<QWidget*>("finding") == nullptr);
  }

  static void hostile_names_stay_text() {
    StepDriver app("summary");
    Run run = open_file(planted("precision").toStdString());
    for (Label& label : run.traces.at(0).labels) {
      if (label.kind == ScopeKind::kApi) label.name += fixture::kHostile;
    }
    QVERIFY(app.open(run));
    app.find<QPushButton>("finding evidence").click();
    QVERIFY(app.details().toPlainText().contains(fixture::kHostile));
  }
};

}  // namespace fusescope::ui

QTEST_MAIN(fusescope::ui::StepTest)
#include "step_test.moc"
