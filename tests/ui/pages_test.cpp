#include <QAction>
#include <QCheckBox>
#include <QComboBox>
#include <QLineEdit>
#include <QListWidget>
#include <QPlainTextEdit>
#include <QPushButton>
#include <QTabWidget>
#include <algorithm>

#include "core/report/text.h"
#include "core/store/reader.h"
#include "tests/core/report_fixture.h"
#include "tests/ui/window_driver.h"

namespace fusescope::ui {
namespace {

constexpr int kRecordingMs = 300'000;

bool open_sample(WindowDriver& app) {
  app.window.session().open(FUSESCOPE_SAMPLE_RUN);
  return app.wait_until_open();
}

void choose(QComboBox& box, int index) {
  box.setCurrentIndex(index);
  emit box.activated(index);
}

Run chain_of(std::size_t count) {
  SegmentGraph graph{"chain", std::nullopt, "nvfuser"};
  for (std::size_t index = 0; index < count; ++index) {
    graph.segments.push_back({"g" + std::to_string(index), "pointwise", {"add"}});
    if (index > 0) graph.edges.push_back({graph.segments[index - 1].id, graph.segments[index].id, "T"});
  }
  Run run;
  run.graphs.push_back(std::move(graph));
  return run;
}

}  // namespace

class PagesTest : public QObject {
  Q_OBJECT

 private slots:
  static void the_summary_leads_to_a_region_and_back() {
    WindowDriver app("summary");
    QVERIFY(open_sample(app));
    QVERIFY(app.label("summary sentence").contains("attention"));
    QVERIFY(app.label("machine").contains("H200"));
    QVERIFY(app.find<DrawingView>("steps").drawing().boxes.size() > 10);
    const QString first = app.selected("leading regions");
    app.click_row("leading regions", 2);
    const QString third = app.selected("leading regions");
    QVERIFY(app.settle());
    app.window.show_page("kernels");
    QVERIFY(app.settle());
    QCOMPARE(app.selected("kernels"), third);
    QVERIFY(app.label("ncu command").contains("-k 'regex:nvfuser_"));
    for (int step = 0; step < 2; ++step) app.find<QAction>("back").trigger();
    QVERIFY(app.find<TableView>("leading regions").isVisible());
    QCOMPARE(app.selected("regions"), first);
    QTRY_VERIFY(app.find<QAction>("forward").isEnabled());
    app.find<QAction>("forward").trigger();
    QCOMPARE(app.selected("regions"), third);
  }

  static void a_large_run_shows_the_same_summary_before_it_is_read_whole() {
    WindowDriver app("summary");
    Run run = read_run(FUSESCOPE_SAMPLE_RUN);
    run.graphs.front().segments.front().code = std::string(std::size_t{12} << 20U, ' ');
    const auto summary_in = [](const QWidget& page) {
      const Table& leading = page.findChild<TableView*>("leading regions")->table();
      QString text = QString::fromStdString(table_csv(leading));
      for (const QLabel* sentence : page.findChildren<QLabel*>("summary sentence")) text += sentence->text();
      return text;
    };
    QString early;
    connect(&app.window.session(), &Session::outlined, &app.window,
            [&] { early = summary_in(app.find<QWidget>("preview")); });
    QVERIFY(app.open(run));
    QVERIFY(early.contains("of intermediates go through memory"));
    QCOMPARE(early, summary_in(app.find<QWidget>("summary page")));
    QVERIFY(app.find<QWidget>("summary page").isVisible());
  }

  static void opening_a_trace_can_be_cancelled() {
    WindowDriver app;
    QVERIFY(app.open(fixture::small_run()));
    QFile trace(app.folder.filePath("trace.json"));
    QVERIFY(trace.open(QFile::WriteOnly));
    trace.write(R"({"traceEvents": [)" + QByteArray(12'000'000, ' '));
    trace.close();
    app.window.session().open(trace.fileName());
    app.find<QPushButton>("cancel opening").click();
    QTRY_VERIFY(app.label("failure").contains("was stopped"));
    QCOMPARE(app.column("regions", "region"), "large small broken");
  }

  static void compare_switches_between_kinds_of_time() {
    WindowDriver app;
    QVERIFY(app.open(fixture::small_run()));
    const auto large_tip = [&] { return QString::fromStdString(app.boxes("scatter", true).at(0).tip); };
    QVERIFY(large_tip().endsWith("inductor: 100.0 us"));
    choose(app.find<QComboBox>("kind of time"), 2);
    QVERIFY(app.settle());
    QVERIFY(large_tip().endsWith("inductor: 200.0 us"));
    QVERIFY(app.column("regions", "inductor_us").startsWith("200.0 us"));
    QCOMPARE(app.column("regions", "cause"), "- - -");
    QVERIFY(app.label("ratio note").startsWith("Wall time"));
    app.click_box("ratios", app.boxes("ratios").at(1));
    QCOMPARE(app.selected("regions"), "small");
    app.find<QAction>("reload").trigger();
    QVERIFY(app.wait_until_open());
    QVERIFY(app.label("ratio note").startsWith("Wall time"));
  }

  static void a_segment_shows_its_code_and_lights_its_counterparts() {
    WindowDriver app("segments");
    QVERIFY(open_sample(app));
    app.find<DrawingView>("graph 1").fit();
    const std::vector<DrawnBox> boxes = app.boxes("graph 1");
    QVERIFY(boxes.size() >= 4);
    const auto fourth =
        std::ranges::find_if(boxes, [](const DrawnBox& box) { return box.lines[0].starts_with("4:"); });
    QVERIFY(fourth != boxes.end());
    app.click_box("graph 1", *fourth);
    QCOMPARE(app.lit_rows("graph 1"), std::set{*fourth->row});
    QVERIFY(!app.lit_rows("graph 2").empty());
    QVERIFY(app.find<QPlainTextEdit>("segment code").toPlainText().contains("__global__"));
    QVERIFY(app.find<QPlainTextEdit>("segment description").toPlainText().contains("modeling_llama.py"));
  }

  static void code_stands_side_by_side_and_shows_what_changed() {
    WindowDriver app("code");
    Run run = read_run(FUSESCOPE_SAMPLE_RUN);
    for (SegmentGraph& graph : run.graphs) {
      if (graph.provider == kInductor) *graph.segments.front().code += "\nnew_line()";
    }
    QVERIFY(app.open(run));
    QVERIFY(app.find<QPlainTextEdit>("code 1").toPlainText().contains("__global__ void nvfuser_"));
    const auto& triton = app.find<QPlainTextEdit>("code 2");
    app.find<QLineEdit>("code 2 search").setText("tl.load");
    QCOMPARE(triton.extraSelections().size(), triton.toPlainText().count("tl.load"));
    QCOMPARE(triton.textCursor().selectedText(), "tl.load");
    app.window.session().set_baseline(FUSESCOPE_SAMPLE_RUN);
    QVERIFY(app.settle());
    QCOMPARE(app.find<QPlainTextEdit>("changes 1").toPlainText(), "The code is the same.");
    QVERIFY(app.find<QPlainTextEdit>("changes 2").toPlainText().contains("\n+new_line()"));
  }

  static void a_thousand_segments_can_be_searched() {
    WindowDriver app("segments");
    QVERIFY(app.open(chain_of(1000)));
    QCOMPARE(app.boxes("graph 1").size(), 1000U);
    app.find<QLineEdit>("graph 1 search").setText("g999");
    QCOMPARE(app.lit_rows("graph 1"), std::set<std::size_t>{999});
  }

  static void without_graphviz_there_is_a_table_and_a_remedy() {
    const QByteArray path = qgetenv("PATH");
    const auto restore = qScopeGuard([&] { qputenv("PATH", path); });
    WindowDriver app("segments");
    qputenv("PATH", app.folder.path().toUtf8());
    QVERIFY(app.open(chain_of(3)));
    QVERIFY(app.label("graph failure").contains("graphviz", Qt::CaseInsensitive));
    QVERIFY(app.find<TableView>("segments").isVisible());
    QCOMPARE(app.column("segments", "segment"), "g0 g1 g2");
    app.window.show_page("sweeps");
    QVERIFY(app.label("sweeps hint").contains("fusescope sweep"));
  }

  static void sweeps_and_host_times_are_drawn() {
    WindowDriver app("sweeps");
    QVERIFY(open_sample(app));
    const auto& plot = app.find<DrawingView>("sweep plot");
    const auto first_points = [&] {
      return std::ranges::count(app.boxes("sweep plot", true), 0U, &DrawnBox::series);
    };
    QCOMPARE(first_points(), 20);
    QTest::mousePress(plot.viewport(), Qt::LeftButton, {}, {300, 60});
    QTest::mouseRelease(plot.viewport(), Qt::LeftButton, {}, {700, 60});
    QVERIFY(first_points() > 0 && first_points() < 10);
    app.find<QAction>("sweep plot Reset").trigger();
    QCOMPARE(first_points(), 20);
    const std::string title = plot.drawing().title;
    app.click_box("sweep plot", DrawnBox(*std::ranges::find(plot.drawing().boxes, 0U, &DrawnBox::toggles)));
    QCOMPARE(first_points(), 0);
    choose(app.find<QComboBox>("sweep mode"), 1);
    QVERIFY(app.settle());
    QVERIFY(plot.drawing().title != title);
    app.window.show_page("host");
    QVERIFY(app.column("host scopes", "pass").contains("segment search"));
    const std::vector<DrawnBox> scopes = app.boxes("flame graph");
    QVERIFY(scopes.size() > 5);
    app.click_box("flame graph", scopes.at(2));
    QCOMPARE(app.boxes("flame graph").at(0).row, scopes.at(2).row);
  }

  static void diff_shows_a_regression_and_exports_it() {
    WindowDriver app("diff");
    Run slower = fixture::small_run();
    slower.measurements.at(2) = fixture::timed("large", "inductor", 200, 150'000'000);
    QVERIFY(app.open(slower));
    app.answer_file_dialog(app.write(fixture::small_run(), "base.fusescope"));
    app.find<QPushButton>("choose baseline").click();
    QVERIFY(app.settle());
    QVERIFY(app.label("diff note").contains("1 slower"));
    QVERIFY(app.column("diff", "ratio").startsWith("2.00"));
    app.answer_file_dialog(app.folder.filePath("diff.csv"));
    app.find<TableView>("diff").actions().at(1)->trigger();
    QVERIFY(app.settle());
    QVERIFY(QFileInfo(app.folder.filePath("diff.csv")).size() > 200);
  }

  static void a_long_table_is_sorted_aside() {
    Table table{"long", {{"count", "Count", Unit::kCount, true, ""}}};
    for (std::int64_t count = 0; count < 900; ++count) table.rows.push_back({count});
    TableView view("long");
    new QAbstractItemModelTester(view.model(), &view);
    view.set_table(std::make_shared<const Table>(table));
    view.select_row(1);
    view.sortByColumn(0, Qt::DescendingOrder);
    QTRY_COMPARE(WindowDriver::cell(view, 0, "count").data().toString(), "899");
    QCOMPARE(view.currentIndex().row(), 898);
  }

  static void recent_files_and_the_form_are_remembered() {
    WindowDriver first;
    QSettings settings(first.folder.filePath("settings.ini"), QSettings::IniFormat);
    first.window.remember(settings);
    first.find<QLineEdit>("record script").setText("train.py");
    QVERIFY(first.open(fixture::small_run()));
    WindowDriver second;
    second.window.remember(settings);
    QCOMPARE(second.find<QLineEdit>("record script").text(), "train.py");
    auto& recent = second.find<QListWidget>("recent files");
    emit recent.itemActivated(recent.item(0));
    QVERIFY(second.wait_until_open());
    QCOMPARE(second.column("regions", "region"), "large small broken");
  }

  static void a_failed_recording_shows_its_cause_in_place() {
    WindowDriver app("record");
    QFile script(app.folder.filePath("bad.py"));
    QVERIFY(script.open(QFile::WriteOnly));
    script.write("raise SystemExit('<b>no data</b>')");
    script.close();
    app.find<QLineEdit>("record script").setText(script.fileName());
    app.find<QLineEdit>("record python").setText(FUSESCOPE_PYTHON);
    app.find<QPushButton>("record start").click();
    QTRY_VERIFY_WITH_TIMEOUT(app.label("job failure").contains("exit status 1"), kRecordingMs);
    QVERIFY(app.find<QPlainTextEdit>("job output").toPlainText().contains("<b>no data</b>"));
  }

  static void the_form_traces_and_tunes_data() {
    QTest::addColumn<int>("choice");
    QTest::addColumn<QString>("start");
    QTest::newRow("trace") << 0 << "fusescope trace -o FOLDER/train.fusescope --force -- ";
    QTest::newRow("tune")
        << 1 << "fusescope tune -o FOLDER/train.plan.json --budget 60 --allow precision --force -- ";
  }

  static void the_form_traces_and_tunes() {
    QFETCH(int, choice);
    QFETCH(QString, start);
    WindowDriver app("record");
    QFile script(app.folder.filePath("train.py"));
    QVERIFY(script.open(QFile::WriteOnly));
    script.write("raise SystemExit('the script ran')");
    script.close();
    app.find<QLineEdit>("record script").setText(script.fileName());
    app.find<QLineEdit>("record python").setText(FUSESCOPE_PYTHON);
    app.find<QLineEdit>("record budget").setText("60");
    for (const char* flag : {"--allow precision", "--force", "--counters"})
      app.find<QCheckBox>(flag).setChecked(true);
    app.find<QComboBox>("record command").setCurrentIndex(choice);
    app.find<QPushButton>("record start").click();
    QTRY_COMPARE_WITH_TIMEOUT(app.label("job state"), "Failed", kRecordingMs);
    const QString output = app.find<QPlainTextEdit>("job output").toPlainText();
    QVERIFY2(output.startsWith(start.replace("FOLDER", app.folder.path())), qPrintable(output));
    QVERIFY2(output.contains("the script ran"), qPrintable(output));
  }

  static void records_on_the_cpu_and_keeps_what_is_done_when_stopped() {
    qputenv("CUDA_VISIBLE_DEVICES", "");
    WindowDriver app;
    app.find<QPushButton>("record").click();
    const QString run = app.folder.filePath("decoder.fusescope");
    app.find<QLineEdit>("record script").setText(FUSESCOPE_TEST_DATA "/../workloads/decoder_train.py");
    app.find<QLineEdit>("record python").setText(FUSESCOPE_PYTHON);
    app.find<QLineEdit>("record output").setText(run);
    app.find<QComboBox>("record command").setCurrentIndex(2);
    app.find<QLineEdit>("record options").setText("--providers eager --workers 1");
    app.find<QCheckBox>("--no-whole-step").setChecked(true);
    app.find<QPushButton>("record start").click();
    const Session& session = app.window.session();
    QTRY_VERIFY_WITH_TIMEOUT(session.current() != nullptr && !session.current()->run.measurements.empty(),
                             kRecordingMs);
    QVERIFY(app.settle());  // Pages are composed after the run has opened.
    QVERIFY(app.find<TableView>("regions").isVisible());
    app.find<QPushButton>("job stop").click();
    QTRY_COMPARE_WITH_TIMEOUT(app.label("job state"), "Finished", kRecordingMs);
    QVERIFY(app.settle());
    QVERIFY(app.find<QPlainTextEdit>("job output").toPlainText().contains("step 0 loss"));
    QCOMPARE(read_run(run.toStdString()).fact("run", "status"), "stopped");
    QCOMPARE(session.current()->run.fact("run", "status"), "stopped");

    app.window.session().select_region(session.current()->run.measurements.front().region);
    app.answer_file_dialog(app.folder.filePath("repro"));
    app.find<QPushButton>("repro").click();
    QTRY_COMPARE_WITH_TIMEOUT(app.label("job state"), "Finished", kRecordingMs);
    QVERIFY(QFile::exists(app.folder.filePath("repro/issue.md")));

    app.answer_file_dialog(app.folder.filePath("small.fusescope"));
    app.find<QPushButton>("reduce").click();
    QTRY_COMPARE_WITH_TIMEOUT(app.label("job state"), "Failed", kRecordingMs);
    QVERIFY(app.find<QPlainTextEdit>("job output").toPlainText().contains("no compiler fails on it"));
  }
};

}  // namespace fusescope::ui

QTEST_MAIN(fusescope::ui::PagesTest)
#include "pages_test.moc"
