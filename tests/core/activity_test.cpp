#include <gmock/gmock.h>

#include <fstream>

#include "core/model/error.h"
#include "core/ops/kernel_label.h"
#include "tests/core/trace_json.h"

// The records come from an H100, by tests/gpu/capture_fixtures.py.
namespace fusescope::cuda {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

enum CallPosition { kSpin, kEagerOps, kBackward, kGraph, kView };

Trace fixture(const std::string& file, const char* part) {
  return Json::parse(std::ifstream(FUSESCOPE_TEST_DATA "/" + file)).at(part);
}

Trace calls_trace() { return fixture("cupti_trace.json", "calls"); }

std::vector<std::string> labels_of(const TracedCall& call) {
  std::vector<std::string> labels;
  labels.reserve(call.kernels.size());
  for (const Kernel& kernel : call.kernels) labels.push_back(kernel_label(kernel.name));
  return labels;
}

TEST(Activity, AKernelHasItsTimeAndLaunchShape) {
  const TracedCall spin = join_trace(calls_trace(), 1).at(kSpin);
  ASSERT_THAT(labels_of(spin), ElementsAre("spin_kernel"));
  EXPECT_NEAR(spin.kernel_ns[0], 100'000, 3000);
  EXPECT_EQ(spin.kernels[0].grid, "1, 1, 1");
  EXPECT_EQ(spin.kernels[0].block, "32, 1, 1");
  EXPECT_EQ(spin.kernels[0].registers, 16);
  EXPECT_EQ(spin.kernels[0].spills, 0);
  EXPECT_EQ(spin.rejected, std::nullopt);
}

TEST(Activity, CopiesAndMemsetsCountInLaunchOrder) {
  const TracedCall call = join_trace(calls_trace(), 1).at(kEagerOps);
  ASSERT_THAT(labels_of(call), ElementsAre("vectorized_elementwise_kernel<sin_kernel_cuda>", "Memcpy DtoD",
                                           "Memset", "reduce_kernel<sum_functor>"));
  EXPECT_THAT(call.kernels[0].name, HasSubstr("at::native::"));
  EXPECT_EQ(total_bytes(call.kernels[1].traffic), 2 * 4 << 20);
}

TEST(Activity, LaunchesOfOtherThreadsAndOfGraphsBelongToTheSpan) {
  const std::vector<TracedCall> calls = join_trace(calls_trace(), 1);
  EXPECT_THAT(labels_of(calls.at(kBackward)),
              ElementsAre(HasSubstr("sin"), HasSubstr("cos"), HasSubstr("Mul")));
  EXPECT_THAT(labels_of(calls.at(kGraph)), ElementsAre(HasSubstr("sin"), HasSubstr("exp"), HasSubstr("neg")));
}

TEST(Activity, WorkBetweenSpansBelongsToNone) {
  const TracedCall view = join_trace(calls_trace(), 1).at(kView);
  EXPECT_TRUE(view.kernels.empty());
  EXPECT_EQ(view.rejected, std::nullopt);
}

TEST(Activity, TheOrderOfRecordsDoesNotMatter) {
  Trace reversed = calls_trace();
  std::ranges::reverse(reversed.records);
  const auto expected = join_trace(calls_trace(), 1);
  const auto actual = join_trace(reversed, 1);
  for (std::size_t call = 0; call < expected.size(); ++call)
    EXPECT_EQ(actual[call].kernel_ns, expected[call].kernel_ns);
}

TEST(Activity, AMissingKernelMakesItsSampleInvalidAndNoOther) {
  Trace trace = calls_trace();
  ASSERT_EQ(
      std::erase_if(trace.records,
                    [](const RawRecord& r) { return r.name.find("reduce_kernel") != std::string::npos; }),
      1);
  const auto calls = join_trace(trace, 1);
  EXPECT_EQ(calls[kEagerOps].rejected, "a kernel's record is missing");
  EXPECT_EQ(std::ranges::count_if(calls, [](const TracedCall& call) { return call.rejected.has_value(); }),
            1);
}

TEST(Activity, DroppedRecordsMakeAllSamplesInvalid) {
  Trace trace = calls_trace();
  trace.dropped_records = 1;
  for (const TracedCall& call : join_trace(trace, 1)) EXPECT_EQ(call.rejected, "CUPTI dropped records");
}

TEST(Activity, TimestampsAreNanosecondsAtFirst) {
  EXPECT_EQ(ns_per_tick(fixture("cupti_trace.json", "clock")), 1);
}

TEST(Activity, TheUnitThatTorchProfilerLeavesIsCorrected) {
  const std::string file = "cupti_trace_after_profiler.json";
  const double unit = ns_per_tick(fixture(file, "clock")).value();
  EXPECT_GT(join_trace(fixture(file, "calls"), 1).at(kSpin).kernel_ns.at(0), 150'000);
  EXPECT_NEAR(join_trace(fixture(file, "calls"), unit).at(kSpin).kernel_ns.at(0), 100'000, 3000);
}

TEST(Activity, AClockThatCannotBeReadIsRefused) {
  Trace trace = fixture("cupti_trace.json", "clock");
  for (std::size_t span = 0; span < trace.spans.size(); span += 2) trace.spans[span].end_ns += 300'000;
  EXPECT_EQ(ns_per_tick(trace), std::nullopt);
  trace.records.clear();
  EXPECT_THROW(static_cast<void>(ns_per_tick(trace)), MeasureError);
}

}  // namespace
}  // namespace fusescope::cuda
