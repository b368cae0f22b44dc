#include <gmock/gmock.h>
#include <rapidcheck/gtest.h>

#include <fstream>

#include "core/model/error.h"
#include "core/pages/sweep_plot.h"
#include "core/pages/tables.h"
#include "core/regions/sweep/size_list.h"
#include "core/report/sweep_files.h"
#include "core/report/text.h"
#include "core/system/free_memory.h"
#include "core/system/temporary_folder.h"

namespace fusescope {
namespace {

using testing::ElementsAre;
using testing::Field;
using testing::HasSubstr;

TEST(SizeList, TakesSizesPowersAndRanges) {
  EXPECT_THAT(parse_sizes("2^3..2^5, 7,2^10+1,8"), ElementsAre(8, 16, 32, 7, 1025));
  EXPECT_THAT(parse_sizes("10..1000:x10,30..10:10"), ElementsAre(10, 100, 1000, 30, 20));
  for (const char* bad : {"", "0", "1,,2", "2^99", "1..9:x1", "-4", "1.5", "1..2^40:1"}) {
    EXPECT_THAT([&] { static_cast<void>(parse_sizes(bad)); },
                testing::ThrowsMessage<InputError>(HasSubstr("2^12..2^31")))
        << bad;
  }
}

RC_GTEST_PROP(SizeList, AnyTextGivesPositiveSizesOrAMessage, ()) {
  const auto text = *rc::gen::container<std::string>(rc::gen::elementOf(std::string("0129^.:x,+- ")));
  try {
    for (const std::int64_t size : parse_sizes(text)) RC_ASSERT(size > 0);
  } catch (const InputError& error) {
    RC_ASSERT(std::string(error.what()).ends_with(kSizeListForms));
  }
}

TEST(FreeMemory, TheTightestControlGroupCounts) {
  const TemporaryFolder root;
  const auto write = [&](const char* name, const char* text) {
    std::filesystem::create_directories((root.path() / name).parent_path());
    std::ofstream(root.path() / name) << text;
  };
  write("proc/meminfo", "MemTotal: 99 kB\nMemAvailable: 50 kB\n");
  EXPECT_EQ(free_host_bytes(root.path()), 51200);
  write("proc/self/cgroup", "0::/job/step\n");
  write("sys/fs/cgroup/job/step/memory.max", "max\n");
  write("sys/fs/cgroup/job/memory.max", "9000\n");
  write("sys/fs/cgroup/job/memory.current", "5000\n");
  write("sys/fs/cgroup/job/memory.stat", "anon 4000\ninactive_file 1000\n");
  EXPECT_EQ(free_host_bytes(root.path()), 5000);
}

// `steep` starts faster and ends slower, in two kernels from 2^14 up. `flat` has no time at 2^15.
class Curves : public testing::Test {
 protected:
  Curves() {
    for (const double x : {4096, 8192, 16384, 32768, 65536}) {
      const auto bytes = static_cast<std::int64_t>(1000 * x);
      sweep.points.push_back({"steep", "cold", x, {}, bytes, {x - 10, x, x + 10}, x < 16384 ? 1 : 2});
      sweep.points.push_back(
          {"=flat", "cold", x, x == 32768 ? Status::skipped("no room") : Status(), bytes, {12'000}, 1});
    }
  }

  fusescope::Run run{.devices = {{"cuda:0", "GPU", 16'384'000, 2000, "nominal", 200}},
                     .sweeps = {{"s", "N", "cuda:0"}}};
  Sweep& sweep = run.sweeps.front();
};

TEST_F(Curves, CrossoversAndChangesAreFoundAndDrawn) {
  const SweepCurves curves = curves_of(run, sweep);
  EXPECT_THAT(
      curves.events,
      ElementsAre(Field(&SweepEvent::text, "steep goes from 1 to 2 kernels between N = 2^13 and 2^14"),
                  Field(&SweepEvent::text, "=flat becomes faster than steep between N = 2^13 and 2^14")));
  const Plot plot = sweep_plot(curves, {"Time", &CurvePoint::time_us});
  EXPECT_NEAR(std::exp2(plot.events.back().x), 12'000, 1e-6);
  EXPECT_THAT(plot.x.guides, ElementsAre(Field(&PlotMark::at, 14)));
  EXPECT_EQ(plot.series.back().stretches().size(), 2);
  EXPECT_NE(plot.series.front().style.shape, plot.series.back().style.shape);
}

TEST_F(Curves, RatiosZoomAndHiddenSeries) {
  const SweepCurves curves = curves_of(run, sweep);
  const Plot plot = sweep_plot(curves, sweep_modes(curves).back(), {1}, std::pair(12.5, 14.5));
  EXPECT_EQ(plot.y.title, "Time over that of =flat (log)");
  ASSERT_EQ(plot.series.front().points.size(), 2);
  EXPECT_NEAR(std::pow(10, plot.series.front().points.front().y), 8192.0 / 12'000, 1e-9);
  EXPECT_TRUE(plot.series.back().points.empty());
}

TEST_F(Curves, TheCsvHasPerfReportsLayoutAndNoFormula) {
  const std::string csv = table_csv(triton_table(curves_of(run, sweep)));
  EXPECT_THAT(csv, testing::StartsWith("\"N\",\"steep (GB/s)\",\"'=flat (GB/s)\"\n4096,1000,"));
  EXPECT_THAT(csv, HasSubstr("\n32768,1000,\n"));
}

}  // namespace
}  // namespace fusescope
