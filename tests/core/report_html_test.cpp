#include <gmock/gmock.h>
#include <unistd.h>

#include <cmath>
#include <fstream>
#include <regex>
#include <sstream>

#include "core/import/import.h"
#include "core/model/error.h"
#include "core/model/json.h"
#include "core/pages/tables.h"
#include "core/report/html.h"
#include "core/report/timeline_json.h"
#include "core/store/reader.h"
#include "core/store/writer.h"
#include "core/views/cells.h"
#include "core/views/evidence.h"
#include "core/views/views.h"
#include "tests/core/report_fixture.h"

namespace fusescope {
namespace {

namespace fs = std::filesystem;
using testing::ContainsRegex;
using testing::HasSubstr;
using testing::Not;
using testing::ThrowsMessage;

std::size_t count_of(const std::string& text, const std::string& part) {
  std::size_t count = 0;
  for (auto at = text.find(part); at != std::string::npos; at = text.find(part, at + 1)) ++count;
  return count;
}

void expect_finite(const std::string& html) {
  EXPECT_THAT(html, Not(ContainsRegex("[\":>]-?(nan|inf)[%\"<]")));
}

void expect_inside_axes(const Plot& plot) {
  const auto within = [](const PlotAxis& axis) {
    return testing::AllOf(testing::Gt(axis.low), testing::Lt(axis.high));
  };
  EXPECT_FALSE(plot.x.ticks.empty());
  EXPECT_GE(plot.y.ticks.size(), 2);
  for (const PlotSeries& series : plot.series) {
    for (const PlotPoint& point : series.points) {
      EXPECT_THAT(point.x, within(plot.x));
      EXPECT_THAT(point.y, within(plot.y));
    }
  }
}

// The first of that name, with every choice at its option `chosen` or its last.
page::Block block_named(const page::Block& block, std::string_view name, std::size_t chosen) {
  if (block.name == name) return block;
  if (const auto* detail = std::get_if<page::Detail>(&block.content))
    return block_named(detail->compose(std::min(chosen, detail->choice->options.size() - 1)), name, chosen);
  const auto* group = std::get_if<page::Group>(&block.content);
  for (const page::Block& inner : group != nullptr ? group->blocks : page::Blocks{}) {
    if (page::Block found = block_named(inner, name, chosen); found.name == name) return found;
  }
  return {};
}

template <typename Content>
Content region_block(const Run& run, std::size_t row, std::string_view name) {
  const Results results = results_of(run);
  return std::get<Content>(block_named(page::compare_page(results, {}), name, row).content);
}

Plot kernels_plot(const Run& run) {
  return bandwidth_plot(with_region_names(kernels_view(run), run), run.devices);
}

Plot regions_plot(const Run& run) { return comparison_plot(results_of(run).regions, providers_of(run)); }

TEST(Report, RanksAndLinksRegions) {
  const std::string html = report_html(fixture::small_run(), "title");
  for (const char* part : {"train.py --steps 2", "Test GPU", "Ratios are inductor over eager.",
                           "href=\"#region-large\"", "y = large(x)", "op_large", "def nvfuser_fusion(fd):"}) {
    EXPECT_THAT(html, HasSubstr(part));
  }
  EXPECT_LT(html.find("id=\"region-large\""), html.find("id=\"region-small\""));
  EXPECT_LT(html.find("id=\"region-small\""), html.find("id=\"region-broken\""));
  // SVG's namespace is a name, which no browser fetches.
  EXPECT_THAT(std::regex_replace(html, std::regex(R"(xmlns="http://www\.w3\.org/2000/svg")"), ""),
              Not(ContainsRegex("https?:|src=|@import")));
}

TEST(Report, KeepsHostileTextAsText) {
  const std::string html = report_html(fixture::hostile_run(), fixture::kHostile);
  const std::string escaped =
      "&#60;script&#62;alert(&#34;x&#34;)&#60;/script&#62;&#60;b&#62;&#38;amp;&#39;{{title}}";
  EXPECT_THAT(html, HasSubstr("<h1>" + escaped + "</h1>"));
  EXPECT_THAT(html, HasSubstr("id=\"region-" + escaped + "\""));
  EXPECT_THAT(html, Not(HasSubstr("alert(\"")));
  EXPECT_EQ(count_of(html, "<script"), 1);
  EXPECT_THAT(html, HasSubstr("Unreadable program"));
}

TEST(Report, ShowsAFailureAndNoFigureForIt) {
  const auto run = fixture::small_run();
  const Table timings = *region_block<page::Rows>(run, 2, "region timings").table;
  EXPECT_THAT(region_block<page::Text>(run, 2, "region verdict").text, HasSubstr("No verdict"));
  EXPECT_EQ(text_at(timings, 0, "status"), "wrong values");
  EXPECT_EQ(text_at(timings, 0, "cold_us"), "-");
  EXPECT_THAT(regions_plot(run).caption, HasSubstr("unknown or zero: 1."));
  EXPECT_THAT(report_html(fixture::small_run(), ""), HasSubstr("This run has 1 error:"));
}

TEST(Report, TakesEachTimingFromItsCacheState) {
  const auto run = fixture::small_run();
  const Table timings = *region_block<page::Rows>(run, 0, "region timings").table;
  EXPECT_EQ(text_at(timings, 0, "provider"), "inductor");
  EXPECT_EQ(text_at(timings, 0, "cold_us"), "100.0");
  EXPECT_EQ(text_at(timings, 0, "warm_us"), "50.0");
  EXPECT_EQ(text_at(timings, 0, "wall_us"), "200.0");
  EXPECT_EQ(text_at(timings, 0, "gb_per_s"), "1500");
}

TEST(Report, StopsTheBarAtPeakButNotTheNumber) {
  EXPECT_THAT(report_html(fixture::small_run(), ""), ContainsRegex("--bar:100.0%[^>]*>150.0<"));
}

TEST(Report, MarksABandwidthThatIsOnlyAnUpperBound) {
  auto run = fixture::small_run();
  run.measurements = {fixture::timed("large", "eager", 400, 150'000'000)};
  EXPECT_FALSE(kernels_plot(run).series.at(0).points.at(0).hollow);
  run.measurements.front().kernels.front().traffic.front().low_bytes = 1000;
  EXPECT_TRUE(kernels_plot(run).series.at(0).points.at(0).hollow);
  EXPECT_THAT(report_html(run, ""), ContainsRegex("class=\"care\"[^>]*title=\"at most[^>]*>375.0<"));
}

TEST(Report, LabelsMeasuredBytesApart) {
  auto run = fixture::small_run();
  EXPECT_THAT(report_html(run, ""), Not(HasSubstr("(measured)")));
  run.measurements.front().kernels.front().measured_bytes = 123'400;
  const std::string html = report_html(run, "");
  for (const char* part : {"Bytes (modelled)", "(measured)", "123.4 kB"}) EXPECT_THAT(html, HasSubstr(part));
}

TEST(Report, NamesEachRowsPairWherePairsDiffer) {
  auto run = fixture::small_run();
  run.measurements.push_back(fixture::timed("large", "nvfuser", 300, 150'000'000));
  const Results results = results_of(run);
  EXPECT_EQ(text_at(results.regions, 1, "verdict"), "inductor 2.0x faster than eager");
  EXPECT_THAT(region_block<page::Text>(run, 0, "region verdict").text,
              HasSubstr("nvfuser 3.0x slower than inductor, ratio 3.00"));
}

TEST(Report, SaysWhereInductorGotDecomposedOps) {
  auto run = fixture::small_run();
  EXPECT_THAT(report_html(run, ""), Not(HasSubstr("decomposed ops")));
  run.regions.front().origin = "thunder";
  EXPECT_THAT(report_html(run, ""), ContainsRegex("class=\"caveat caveats\">[^<]*decomposed ops"));
}

TEST(Report, RendersAnEmptyRun) {
  const std::string html = report_html({}, "empty");
  for (const char* command : {"<code>fusescope trace", "<code>fusescope record"})
    EXPECT_THAT(html, HasSubstr(command));
  EXPECT_THAT(html, testing::EndsWith("</html>\n"));
  expect_finite(html);
}

TEST(Report, LeavesZerosOffLogarithmicAxes) {
  auto run = fixture::small_run();
  run.devices.front().cache_bytes = 0;
  run.devices.front().peak_gb_per_s.reset();
  run.measurements = {fixture::timed("small", "inductor", 0, 100), fixture::timed("small", "eager", 5, 0),
                      fixture::timed("large", "eager", 5, 100)};
  EXPECT_THAT(kernels_plot(run).caption, HasSubstr("inductor 1 of 1, eager 1 of 2."));
  expect_inside_axes(kernels_plot(run));
  expect_inside_axes(regions_plot(run));
  expect_finite(report_html(run, ""));
}

TEST(Report, PlotsKernelsAgainstPeakAndCache) {
  const Plot plot = kernels_plot(fixture::small_run());
  const PlotPoint& point = plot.series.at(0).points.at(0);
  EXPECT_DOUBLE_EQ(point.x, std::log10(150e6));
  EXPECT_DOUBLE_EQ(point.y, 1500);
  EXPECT_DOUBLE_EQ(plot.x.guides.at(0).at, std::log10(50e6));
  EXPECT_DOUBLE_EQ(plot.y.guides.at(0).at, 1000);
  EXPECT_NE(plot.series.at(0).style.shape, plot.series.at(1).style.shape);
  EXPECT_THAT(plot.x.ticks, testing::Contains(testing::FieldsAre(6, "1 MB")));
  expect_inside_axes(plot);
}

TEST(Report, FitsAHundredRegionsOfVeryDifferentTimes) {
  fusescope::Run run{.devices = fixture::small_run().devices};
  for (int index = 0; index < 100; ++index) {
    run.regions.push_back(fixture::region(std::to_string(index), 1000));
    run.measurements.push_back(fixture::timed(run.regions.back().id, "eager", std::pow(1.1, index), 1000));
  }
  const Plot plot = regions_plot(run);
  EXPECT_EQ(plot.series.at(0).points.size(), 100);
  EXPECT_LE(plot.x.ticks.size(), 20);
  expect_inside_axes(plot);
}

TEST(Report, StaysSmallWhenItsTextsAreHuge) {
  auto run = fixture::small_run();
  const std::string huge(2'000'000, '<');
  run.facts.front().value = huge;
  run.regions.back().source.front().text = huge;
  run.measurements.front().kernels.front().name = huge;
  run.problems.push_back({Severity::kError, "kind", 1, huge});
  run.graphs.push_back({"graph", "large", "inductor", {{.id = "0", .code = huge}}});
  const std::string html = report_html(run, "");
  EXPECT_LT(html.size(), 1'000'000U);
  EXPECT_THAT(html, HasSubstr("id=\"region-large\""));
}

// Whatever its room, it keeps what is linked to, and all of the device's time.
TEST(Report, TheTimelineShrinksToItsRoom) {
  const fusescope::Run run = open_file(FUSESCOPE_TEST_DATA "/import/h100_planted_sync.json.gz");
  const Timeline lanes = timeline_of(run);
  const TimelineLinks links{{evidence_of(lanes, findings_of(run).at(0)).value()}};
  const auto device_ns = [](const Json& timeline) {
    std::int64_t ns = 0;
    for (const Json& lane : timeline.at("lanes")) {
      if (timeline["texts"][lane["title"].get<std::size_t>()] != "Kernels") continue;
      for (const Json& row : lane["rows"]) {
        for (const Json& span : row["spans"]) ns += span[1].get<std::int64_t>();
        for (const Json& bar : row["bars"]) ns += bar[4].get<std::int64_t>();
      }
    }
    return ns;
  };
  const TimelineJson whole = timeline_json(lanes, links, 1'200'000);
  const TimelineJson cut = timeline_json(lanes, links, 30'000);
  EXPECT_EQ(whole.spans, whole.all_spans);
  EXPECT_LE(cut.text.size(), 30'000U);
  EXPECT_LT(cut.spans, whole.spans / 10);
  const Json kept = Json::parse(cut.text);
  EXPECT_GE(kept.at("evidence").at(0), 0);
  EXPECT_GT(device_ns(kept), 0);
  EXPECT_EQ(device_ns(kept), device_ns(Json::parse(whole.text)));
}

class ReportFile : public testing::Test {
 protected:
  void SetUp() override {
    fs::create_directories(folder);
    const RunWriter writer(run_path, true, fixture::small_run());
  }
  void TearDown() override { fs::remove_all(folder); }

  fs::path folder = fs::temp_directory_path() / ("fusescope_report_" + std::to_string(getpid()));
  fs::path run_path = folder / "small.fusescope";
};

TEST_F(ReportFile, ReplacesAnOlderReport) {
  report_file(folder / "out.html").write(report_html({}, "old"), {});
  report_file(folder / "out.html").write(report_html(read_run(run_path), "small.fusescope"), {});
  std::ostringstream text;
  text << std::ifstream(folder / "out.html").rdbuf();
  EXPECT_THAT(text.str(), HasSubstr("<h1>small.fusescope</h1>"));
}

TEST_F(ReportFile, NeverReplacesARun) {
  fs::copy_file(run_path, folder / "other.html");
  fs::create_symlink(run_path, folder / "link.html");
  for (const fs::path& output : {run_path, folder / "other.html", folder / "link.html"}) {
    EXPECT_THAT([&] { report_file(output).write("", {.force = true}); },
                ThrowsMessage<InputError>(HasSubstr("is a run")));
    EXPECT_EQ(read_run(output).regions.size(), 3);
  }
}

TEST_F(ReportFile, SaysWhyItCannotWrite) {
  EXPECT_THAT([&] { report_file(folder / "missing" / "out.html").write("", {}); },
              ThrowsMessage<InputError>(HasSubstr("out.html: No such file")));
  EXPECT_THAT([&] { report_file(folder).write("", {}); }, ThrowsMessage<InputError>(HasSubstr("directory")));
}

}  // namespace
}  // namespace fusescope
