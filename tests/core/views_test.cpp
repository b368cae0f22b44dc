#include "core/views/views.h"

#include <gmock/gmock.h>

#include "core/model/error.h"
#include "core/report/text.h"
#include "core/store/reader.h"
#include "core/views/row_order.h"
#include "core/views/table_json.h"

namespace fusescope {
namespace {

using testing::HasSubstr;
using testing::Not;

Series steady(std::string_view kind, double duration_us) {
  return {std::string(kind), "precision", 1, std::vector<Sample>(15, {.duration_ns = duration_us * 1000})};
}

// 100 MB at a peak of 2,000 GB/s takes 50 us, and this run's copy takes 60.
class Views : public testing::Test {
 protected:
  void add_region(const std::string& id, std::int64_t calls, std::int64_t bytes = 100'000'000) {
    run.regions.push_back(
        {.id = id, .origin = origin, .device = "cuda:0", .incumbent = "eager", .calls = calls});
    run.regions.back().traffic = {{.bytes = bytes, .low_bytes = bytes}};
  }

  Measurement& add(const std::string& provider, double cold_us, double wall_us = 500) {
    return run.measurements.emplace_back(
        Measurement{.region = run.regions.back().id,
                    .provider = provider,
                    .checked = true,
                    .series = {steady(kCold, cold_us), steady(kWarm, cold_us / 2), steady(kWall, wall_us)}});
  }

  static Cell text(const char* value) { return std::string(value); }

  std::string origin = "thunder";
  fusescope::Run run{.devices = {{"cuda:0", "GPU", 50'000'000, 2000, "nominal", 200}},
                     .copies = {{"cuda:0", 100'000'000, {60'000}}}};
};

TEST(LongViews, AreCountedAndCutAsIfTheyHadBeenMadeWhole) {
  fusescope::Run run = read_run(FUSESCOPE_SAMPLE_RUN);
  run.kernel_profiles.push_back(
      {.name = "file",
       .context = Context::kImported,
       .kernels = {{.kernel = {"untimed", "kernel"}}, {.kernel = {"Memcpy", "copy"}, .total_ns = 1e9}}});
  run.real_steps.push_back({.ops = {{.op = "aten::mm"}, {.op = "aten::add"}}});
  for (const char* view : {"kernels", "ops"})
    EXPECT_EQ(count_rows(run, view), make_view(run, view).rows.size());
  const Table kernels = kernels_view(run);
  for (const std::size_t most_rows : {std::size_t{10}, kernels.rows.size()}) {
    const LongestKernels longest = longest_kernels(run, most_rows);
    EXPECT_EQ(longest.all_rows, kernels.rows.size());
    EXPECT_TRUE(longest.table.rows == chosen_rows(kernels, {.sort = "total_us", .top = most_rows}).rows);
  }
}

TEST_F(Views, HeadlineFiguresFollowTheirDefinitions) {
  add_region("r", 2);
  add("eager", 400);
  add("inductor", 100, 300);
  add("nvfuser", 150, 200);
  EXPECT_EQ(regions_view(run).at(0, "recoverable_us"), Cell{}) << "an eager script runs no decomposed ops";
  run.regions.back().origin = "fx";
  const Table table = regions_view(run);
  const std::vector<std::pair<const char*, Cell>> expected{{"subject", text("nvfuser")},
                                                           {"rival", text("inductor")},
                                                           {"ratio", 1.5},
                                                           {"verdict", text("slower")},
                                                           {"gap_us", 100.0},
                                                           {"best", text("inductor")},
                                                           {"recoverable_us", 600.0},
                                                           {"wall_best", text("nvfuser")},
                                                           {"headroom_us", 80.0}};
  for (const auto& entry : expected) EXPECT_EQ(table.at(0, entry.first), entry.second) << entry.first;

  const Table timings = timings_view(run).where("provider", "inductor");
  EXPECT_EQ(timings.at(0, "gb_per_s"), Cell(1000.0));
  EXPECT_EQ(timings.at(0, "peak_percent"), Cell(50.0));
  EXPECT_EQ(timings.at(0, "copy_percent"), Cell(60.0));
  EXPECT_EQ(timings.at(0, "wall_us"), Cell());
  EXPECT_EQ(timings.at(1, "wall_us"), Cell(300.0));
}

TEST_F(Views, ThundersDecomposedOpsAreNoRivalWhereNvfuserFails) {
  add_region("a", 1);
  add("nvfuser", 0).status = Status::failed("wrong values");
  run.measurements.back().series.clear();
  add("inductor", 100);
  add("eager", 900);
  EXPECT_EQ(regions_view(run).at(0, "verdict"), Cell());
  EXPECT_EQ(regions_view(run).at(0, "gap_us"), Cell());
}

TEST_F(Views, TheLargestGapLeadsWhoeverWins) {
  origin = "fx";
  add_region("small", 1);
  add("inductor", 200);
  add("eager", 100);
  add_region("unmeasured", 1);
  add_region("large", 10);
  add("inductor", 100);
  add("eager", 120);
  const Table table = regions_view(run);
  EXPECT_EQ(table.at(0, "region"), text("large"));
  EXPECT_EQ(table.at(0, "verdict"), text("faster"));
  EXPECT_EQ(table.at(2, "region"), text("unmeasured"));
  EXPECT_EQ(problems_view(run).where("kind", "unmeasured").rows.size(), 1);
}

TEST_F(Views, AWrongProviderHasNoFigures) {
  add_region("r", 1);
  add("eager", 400);
  add("inductor", 1).status = {Status::Kind::kWrongValues};
  const Table table = regions_view(run);
  for (const char* key : {"verdict", "ratio", "gap_us", "inductor_us"})
    EXPECT_EQ(table.at(0, key), Cell()) << key;
  EXPECT_EQ(table.at(0, "best"), text("eager"));
  EXPECT_THAT(table_json(timings_view(run).where("provider", "inductor")), HasSubstr(R"("device_us":null)"));
  EXPECT_EQ(problems_view(run).at(0, "message"), text("inductor on region r: wrong values"));
}

TEST_F(Views, OneProviderSaysNothingOfWhatCouldBeWonBack) {
  add_region("r", 1);
  run.regions.back().incumbent = "nvfuser";
  add("nvfuser", 400);
  add("inductor", 1).status = {Status::Kind::kWrongValues};
  EXPECT_EQ(regions_view(run).at(0, "recoverable_us"), Cell());
  EXPECT_TRUE(summary_view(run).where("topic", "recoverable").rows.empty());
  add("eager", 500);
  EXPECT_EQ(regions_view(run).at(0, "recoverable_us"), Cell(0.0));
  EXPECT_EQ(summary_view(run).where("topic", "recoverable").at(0, "worth_us"), Cell(0.0));
}

TEST_F(Views, AFigureAbovePeakIsExplainedAndNotClamped) {
  add_region("fits", 1, 20'000'000);
  add("eager", 5);
  add_region("tiny", 1, 2048);
  add("eager", 1);
  const Table timings = timings_view(run).where("cache", "cold");
  EXPECT_EQ(timings.at(0, "peak_percent"), Cell(200.0));
  EXPECT_EQ(timings.at(0, "note"), text("above peak: some of the data stays in the cache"));
  EXPECT_EQ(timings.at(1, "note"), text("too small for bandwidth to mean anything"));
}

TEST_F(Views, LaunchesThatAreAlikeShareARow) {
  add_region("r", 1);
  Measurement& measurement = add("eager", 60);
  measurement.kernels = {{"a"}, {"b"}, {"a"}};
  for (Sample& sample : measurement.series[0].samples) sample.kernel_ns = {10'000, 20'000, 30'000};
  const Table table = kernels_view(run);
  ASSERT_EQ(table.rows.size(), 2);
  EXPECT_EQ(table.at(0, "count"), Cell(std::int64_t{2}));
  EXPECT_EQ(table.at(0, "total_us"), Cell(40.0));
  EXPECT_EQ(table.at(0, "gb_per_s"), Cell());
}

TEST_F(Views, SlowClocksAndThrottlingAreFlagged) {
  for (const Clocks clocks : {Clocks{1980, 3201, 0}, Clocks{1200, 3201, 0}, Clocks{1980, 3201, 0x20}}) {
    add_region(std::to_string(run.regions.size()), 1);
    add("eager", 60).series[0].samples[3].clocks = clocks;
  }
  const std::string flagged = table_json(problems_view(run).where("kind", "clocks"));
  EXPECT_THAT(flagged, testing::AllOf(Not(HasSubstr("region 0")), HasSubstr("of this run while region 1"),
                                      HasSubstr("throttled while region 2")));
}

TEST_F(Views, ABusyMachineCostsTheVerdictOnTheCpuOnly) {
  origin = "fx";
  add_region("r", 1);
  add("inductor", 8000).core_wait_share = 0.5;
  add("eager", 100);
  EXPECT_EQ(problems_view(run).where("kind", "busy machine").rows.size(), 1);
  EXPECT_EQ(regions_view(run).at(0, "verdict"), text("slower"));
  run.devices[0].id = run.regions[0].device = "cpu";
  EXPECT_EQ(regions_view(run).at(0, "verdict"), text("undecided"));
}

TEST_F(Views, ASharedGpuCostsTheVerdict) {
  origin = "fx";
  add_region("r", 1);
  add("inductor", 8000).gpu_wait_share = 0.05;
  add("eager", 100);
  EXPECT_EQ(problems_view(run).where("kind", "shared GPU").rows.size(), 0);
  EXPECT_EQ(regions_view(run).at(0, "verdict"), text("slower"));
  run.measurements[0].gpu_wait_share = 0.5;
  EXPECT_EQ(problems_view(run).where("kind", "shared GPU").rows.size(), 1);
  EXPECT_EQ(regions_view(run).at(0, "verdict"), text("undecided"));
}

TEST_F(Views, TheHandicapOnThundersRegionsIsSaid) {
  add_region("r", 1);
  add("eager", 100);
  EXPECT_EQ(problems_view(run).where("kind", "decomposed ops").rows.size(), 1);
}

TEST_F(Views, UsersTextStaysText) {
  run.problems.push_back({Severity::kError, "=cmd()", 1, "a \"b\",\nc\033[2J"});
  EXPECT_THAT(table_csv(problems_view(run)), HasSubstr("\"'=cmd()\",1,\"a \"\"b\"\",\nc"));
  EXPECT_THAT(table_text(problems_view(run)), Not(HasSubstr("\033")));
}

TEST_F(Views, AnUnknownViewListsTheKnownOnes) {
  EXPECT_THAT([&] { static_cast<void>(make_view(run, "nope")); },
              testing::ThrowsMessage<InputError>(HasSubstr("timings")));
}

}  // namespace
}  // namespace fusescope
