#include <gmock/gmock.h>
#include <rapidcheck/gtest.h>

#include "core/import/import.h"
#include "core/model/json.h"
#include "core/ops/kernel_label.h"
#include "core/pages/bar_drawings.h"
#include "core/pages/op_plots.h"
#include "core/pages/perfetto.h"
#include "core/trace/op_links.h"
#include "core/views/evidence.h"
#include "core/views/wording.h"
#include "tests/core/report_fixture.h"

// The timeline, and the other pictures of the real step.
namespace fusescope {
namespace {

using testing::HasSubstr;

const Run& planted_run(const std::string& fault) {
  static std::map<std::string, Run> runs;
  if (!runs.contains(fault))
    runs[fault] = open_file(FUSESCOPE_TEST_DATA "/import/h100_planted_" + fault + ".json.gz");
  return runs.at(fault);
}

SpanFact fact_on(const Timeline& timeline, const SpanId& id, const std::string& topic) {
  const std::vector<SpanFact> facts = details_of(timeline, id).facts;
  const auto found = std::ranges::find(facts, topic, &SpanFact::topic);
  return found == facts.end() ? SpanFact{} : *found;
}

const Lane& lane_of_kind(const Timeline& timeline, LaneKind kind) {
  return *std::ranges::find(timeline.lanes, kind, &Lane::kind);
}

// The host launches, waits for the result, runs Python, and launches two more. Times are in microseconds.
Trace waiting_trace(std::int64_t rank, std::int64_t zero_us) {
  Trace trace{"rank " + std::to_string(rank), rank};
  trace.launch_labels = {{"cuda:0", {"kernel", "kernel"}}};
  const auto add = [&](Label label, std::int64_t from_us, std::int64_t to_us, std::int64_t correlation = 0) {
    trace.scopes.push_back({1000 * (zero_us + from_us), 1000 * (zero_us + to_us), correlation,
                            static_cast<std::uint32_t>(trace.labels.size())});
    trace.labels.push_back(std::move(label));
  };
  const auto launch = [&](std::int64_t call_us, std::int64_t from_us, std::int64_t to_us) {
    add({ScopeKind::kApi, "cudaLaunchKernel"}, call_us, call_us + 5, call_us + 1);
    trace.launches.push_back({1000 * (zero_us + from_us), 1000 * (to_us - from_us), call_us + 1});
  };
  add({ScopeKind::kStep, "step"}, 0, 3000);
  launch(0, 10, 500);
  add({ScopeKind::kApi, "cudaStreamSynchronize"}, 10, 505);
  add({ScopeKind::kFrame, "train", "/src/train.py", 9, "loss.item()", Code::kOwn}, 8, 506);
  launch(590, 600, 700);
  add({ScopeKind::kFrame, "train", "/src/train.py", 10, "log()", Code::kOwn}, 600, 2000);
  launch(2000, 2000, 2500);
  launch(2010, 2502, 3000);
  return trace;
}

TEST(Timeline, GivesEachGapItsCauseAndLine) {
  const fusescope::Run run{.traces = {waiting_trace(0, 7'000'000)}};
  const Timeline timeline = timeline_of(run);
  std::vector<std::pair<std::string, std::int64_t>> gaps;
  const Lane& idle = lane_of_kind(timeline, LaneKind::kIdle);
  for (const Span& span : idle.rows.at(0))
    gaps.emplace_back(timeline.names[span.name].text, span.ns() / 1000);
  using testing::Pair;
  EXPECT_THAT(gaps, testing::ElementsAre(Pair("launch", 10), Pair("sync", 100), Pair("host code", 1300),
                                         Pair("queue", 2)));
  const auto lane = static_cast<std::size_t>(&idle - timeline.lanes.data());
  EXPECT_EQ(fact_on(timeline, {lane, 0, 1}, "Source").text, "train.py:9  loss.item()");
  EXPECT_EQ(fact_on(timeline, {lane, 0, 2}, "Source").text, "train.py:10  log()");
  EXPECT_EQ(range_text(timeline, {550e3, 800e3}, 0),
            "250.0 us selected. GPU idle for 150.0 us: host code 100.0 us, sync 50.0 us.");
  const SpanMatches matches = search_spans(timeline, "LAUNCHKERNEL");
  EXPECT_EQ(matches.spans.size(), 4U);
  EXPECT_EQ(matches.total_ns, 20e3);
}

TEST(Timeline, KeepsTheOffsetsOfRanksThatRanTogether) {
  const auto second_start_ns = [](std::int64_t zero_us) {
    const fusescope::Run run{.traces = {waiting_trace(1, zero_us), waiting_trace(0, 0)}};
    const Timeline timeline = timeline_of(run);
    EXPECT_EQ(timeline.processes.at(1)->title, "rank 1");
    return timeline.at(*span_of(timeline, 1, &timeline.processes[1]->join.work().front())).from_ns;
  };
  EXPECT_EQ(second_start_ns(200), 210'000);
  EXPECT_EQ(second_start_ns(9'000'000), 10'000);
}

TEST(Timeline, SurvivesImpossibleAndEndlesslyNestedEvents) {
  fusescope::Run run{.traces = {waiting_trace(0, 0)}};
  Trace& trace = run.traces.front();
  trace.labels.push_back({ScopeKind::kOp, "aten::view"});
  const auto label = static_cast<std::uint32_t>(trace.labels.size() - 1);
  trace.scopes.push_back({INT64_MIN, INT64_MAX, 0, label});
  trace.launches.push_back({INT64_MAX, INT64_MAX});
  for (std::int64_t depth = 0; depth < 100; ++depth) trace.scopes.push_back({depth, 1000 - depth, 0, label});
  const Timeline timeline = timeline_of(run);
  EXPECT_EQ(timeline.length_ns, 3'000'000);
  EXPECT_THAT(timeline_caveat(run, timeline), HasSubstr("too deeply: 52 events"));
}

TEST(Timeline, GapsAndKernelsFillTheDevicesTime) {
  const Timeline timeline = timeline_of(planted_run("sync"));
  std::vector<Span> spans;
  for (const Lane& lane : timeline.lanes) {
    for (const SpanRow& row : lane.rows) {
      EXPECT_EQ(
          std::ranges::adjacent_find(row, [](const Span& a, const Span& b) { return a.to_ns > b.from_ns; }),
          row.end());
      if (!lane.device.empty()) spans.insert(spans.end(), row.begin(), row.end());
    }
  }
  std::ranges::sort(spans, {}, &Span::from_ns);
  std::int64_t covered_ns = spans.front().from_ns;
  for (const Span& span : spans) {
    ASSERT_LE(span.from_ns, covered_ns);
    covered_ns = std::max(covered_ns, span.to_ns);
  }
  EXPECT_EQ(covered_ns, timeline.length_ns);
}

TEST(Timeline, LeadsFromAFindingOnOpsToOneOfTheirKernels) {
  const fusescope::Run& run = planted_run("precision");
  const Timeline timeline = timeline_of(run);
  const Finding finding = findings_of(run).at(0);
  ASSERT_EQ(finding.kind, FindingKind::kPrecision);
  const SpanId kernel = evidence_of(timeline, finding).value();
  EXPECT_EQ(op_total_of(timeline, kernel), finding.ops.front());
  EXPECT_EQ(fact_on(timeline, kernel, "Op").text, finding.ops.front()->op);
  EXPECT_EQ(fact_on(timeline, fact_on(timeline, kernel, "Launch").link.value(), "Kernel").link, kernel);
}

RC_GTEST_PROP(Timeline, PatchesAreFewAndKeepTheTimeOfTheirSpans, ()) {
  SpanRow row;
  const auto lengths_ns =
      *rc::gen::container<std::vector<std::int64_t>>(rc::gen::inRange<std::int64_t>(0, 50));
  for (const std::int64_t ns : lengths_ns) {
    const Span last = row.empty() ? Span{} : row.back();
    row.push_back({last.to_ns + ns % 3, last.to_ns + ns % 3 + ns, last.covered_ns + last.ns()});
  }
  RC_PRE(!row.empty());
  RC_PRE(row.back().to_ns > 0);
  const double pixels = *rc::gen::inRange(1, 200);
  const auto length_ns = static_cast<double>(row.back().to_ns);
  const std::vector<RowPatch> patches = visible_patches(row, {0, length_ns}, pixels);
  RC_ASSERT(static_cast<double>(patches.size()) <= 2 * pixels + 2);
  double filled = 0;
  for (const RowPatch& patch : patches) filled += (patch.to_pixel - patch.from_pixel) * patch.cover;
  const double wanted = static_cast<double>(row.back().covered_ns + row.back().ns()) * pixels / length_ns;
  RC_ASSERT(filled <= wanted + 1e-6);
  RC_ASSERT(filled >= wanted / 2 - 1e-6);
}

TEST(Timeline, GoesToPerfettoWithAnArrowForEachLaunch) {
  fusescope::Run run{.traces = {waiting_trace(0, 0)}};
  run.traces.front().launch_labels.front().kernel.name = "\"quoted\xff";
  const Json events = Json::parse(perfetto_json(timeline_of(run))).at("traceEvents");
  const auto count = [&](const char* key, const char* value) {
    return std::ranges::count_if(events, [&](const Json& event) { return event.at(key) == value; });
  };
  EXPECT_EQ(count("ph", "s"), 4);
  EXPECT_EQ(count("ph", "f"), 4);
  EXPECT_EQ(count("name", "\"quoted\uFFFD"), 4);
  const Json gap =
      *std::ranges::find_if(events, [](const Json& event) { return event["name"] == "idle: sync"; });
  EXPECT_EQ(gap["ts"], 500);
  EXPECT_EQ(gap["dur"], 100);
  EXPECT_EQ(gap["args"]["source"], "/src/train.py:9");
}

TEST(StepPictures, ThePhasesFillTheBar) {
  const RealStep& step = planted_run("none").real_steps.at(0);
  double pixels = 0;
  for (const DrawnBox& box : phases_drawing(step, 1012).boxes) {
    if (box.row == 2U) {
      EXPECT_NEAR(box.width, 1000 * step.phases[2].time_ns / step.step_ns(), 1e-6);
    }
    if (box.row) pixels += box.width;
  }
  EXPECT_NEAR(pixels, 1000, 1e-6);
}

TEST(StepPictures, OpsLieUnderTheRoofAndTheLongestIsLargest) {
  const RealStep& step = planted_run("precision").real_steps.at(0);
  const Plot plot = roofline_plot(step);
  ASSERT_EQ(plot.roofs.size(), 2U);
  EXPECT_THAT(plot.roofs[0].label, HasSubstr("float32 peak 6"));
  EXPECT_THAT(plot.roofs[1].label, HasSubstr("tf32"));  // Attention uses tensor cores for float32 too.
  ASSERT_FALSE(plot.series.empty());
  for (const PlotSeries& series : plot.series) {
    EXPECT_TRUE(std::ranges::is_sorted(series.points, std::greater{}, &PlotPoint::pixels));
    for (const PlotPoint& point : series.points) EXPECT_LT(point.y, plot.roofs[0].corners.back().y);
  }
  EXPECT_THAT(plot.caption, HasSubstr("Ops without FLOPs"));
}

TEST(StepPictures, AModuleHoldsItsChildrensOpsAndAnOpFindsItsRegion) {
  const fusescope::Run run = fixture::small_run();
  RealStep step;
  step.modules = {{"a", "A"}, {"a.b", "B", "a"}, {"ab", "B"}};
  for (const char* module : {"a.b", "ab", "a"})
    step.ops.push_back(
        {.phase = Phase::kForward, .module = module, .source = SourceLine{"/src/large.py", 7}});
  EXPECT_EQ(within_module(step, "a").ops.size(), 2U);
  EXPECT_EQ(region_of(run, step, step.ops[0]), &run.region("large"));
  step.ops[0].phase = Phase::kBackward;
  EXPECT_EQ(region_of(run, step, step.ops[0]), nullptr);
}

TEST(Wording, LabelsKeepWhatTellsKernelsApart) {
  EXPECT_THAT(distinct_labels({"void at::run<4, at::AddFunctor<float>>(int)",
                               "void at::run<8, at::AddFunctor<c10::Half>>(int)",
                               "void at::run<8, at::AddFunctor<float>>(int)", "void other<float>(int)",
                               "void other<float>(int)"}),
              testing::ElementsAre("run<AddFunctor> [float, 4]", "run<AddFunctor> [Half]",
                                   "run<AddFunctor> [float, 8]", "other", "other"));
}

TEST(Wording, AVerdictNamesBothSides) {
  const Comparison pair{.subject = "nvfuser", .rival = "inductor"};
  EXPECT_EQ(verdict_text(pair, {Ruling::kSlower, 3.32}), "nvfuser 3.3x slower than inductor");
  EXPECT_EQ(verdict_text(pair, {Ruling::kFaster, 0.8}), "nvfuser 1.25x faster than inductor");
  EXPECT_EQ(verdict_text(pair, {Ruling::kSame, 1}), "nvfuser same as inductor");
}

}  // namespace
}  // namespace fusescope
