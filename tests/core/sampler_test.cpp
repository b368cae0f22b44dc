#include "core/regions/measure/sampler.h"

#include <gmock/gmock.h>

#include <utility>

#include "core/model/error.h"

namespace fusescope {
namespace {

using testing::Each;
using testing::ElementsAre;
using testing::Not;

// A device with a tracer and no real time: a kernel takes what it is told to, and twice that from cold.
class ScriptedDevice final : public TimedDevice {
 public:
  void launch(const std::string& name, std::int64_t duration_ns) {
    if (open_call_) {
      if (name == "in a graph" && !concurrent) open_call_->sample.rejected = "no times";
      if (name == "tiny blocks") duration_ns += concurrent ? duration_ns / 10 : 2000;
      if (name == "large blocks" && !concurrent) duration_ns += 2000;
      open_call_->kernels.push_back({name, "kernel"});
      open_call_->sample.kernel_ns.push_back(cold_ ? 2 * duration_ns : duration_ns);
      open_call_->sample.duration_ns += static_cast<double>(open_call_->sample.kernel_ns.back());
    }
    cold_ = false;
  }

  Workload workload(const std::string& name, std::int64_t duration_ns) {
    return {.run = [this, name, duration_ns](std::int64_t calls) {
      for (std::int64_t call = 0; call < calls; ++call) launch(name, duration_ns);
    }};
  }

  [[nodiscard]] bool in_sample() const { return open_call_.has_value(); }
  Device info() override { return {.id = "scripted"}; }
  void synchronize() override {}
  [[nodiscard]] bool can_flush() const override { return true; }
  void flush_cache() override {
    EXPECT_FALSE(in_sample());
    cold_ = true;
  }
  [[nodiscard]] bool traces_kernels() const override { return true; }
  std::optional<Clocks> read_clocks() override { return Clocks{1980, 3201, 0}; }
  std::optional<double> probe_taken_share() override {
    EXPECT_FALSE(in_sample());
    return taken_share;
  }
  std::unique_ptr<CallTimer> start_timer() override {
    concurrent = true;
    return std::make_unique<Timer>(*this);
  }
  std::unique_ptr<CallTimer> start_serial_timer() override {
    concurrent = false;
    return std::make_unique<Timer>(*this);
  }
  std::vector<std::int64_t> count_dram_bytes(const Workload& workload, std::size_t kernels) override {
    return dram_bytes ? *dram_bytes : TimedDevice::count_dram_bytes(workload, kernels);
  }

  std::optional<std::vector<std::int64_t>> dram_bytes;
  bool concurrent = false;
  double taken_share = 0;

 private:
  class Timer final : public CallTimer {
   public:
    explicit Timer(ScriptedDevice& device) : device_(device) {}
    void begin() override { device_.open_call_.emplace(); }
    void end() override { calls_.push_back(*std::exchange(device_.open_call_, std::nullopt)); }
    std::vector<TimedCall> collect() override { return std::exchange(calls_, {}); }

   private:
    ScriptedDevice& device_;
    std::vector<TimedCall> calls_;
  };

  std::optional<TimedCall> open_call_;
  bool cold_ = false;
};

class Sampler : public testing::Test {
 protected:
  Measurement sample_one(const Workload& workload) { return sample(device, {workload}, options).front(); }

  static std::vector<std::string> rejections(const Measurement& measurement) {
    std::vector<std::string> reasons;
    for (const Sample& entry : measurement.find_series(kCold)->samples) {
      if (entry.rejected) reasons.push_back(*entry.rejected);
    }
    return reasons;
  }

  ScriptedDevice device;
  SamplerOptions options{.time_cap_s = 60, .most_samples = 40};
};

TEST_F(Sampler, TracesSeriallyOnlyLongKernelsOutsideGraphs) {
  EXPECT_TRUE(sample_one(device.workload("add", 1000)).ok());
  EXPECT_TRUE(device.concurrent);
  EXPECT_TRUE(sample_one(device.workload("add", 200'000)).ok());
  EXPECT_FALSE(device.concurrent);
  EXPECT_THAT(sample_one(device.workload("in a graph", 200'000)).valid_durations_ns(kCold),
              testing::SizeIs(15));
  EXPECT_TRUE(device.concurrent);
}

// The two costs are made up, after what an H100 showed.
TEST_F(Sampler, TakesTheTimerThatAddsLessToAKernelOfMiddleLength) {
  EXPECT_THAT(sample_one(device.workload("tiny blocks", 100'000)).valid_durations_ns(kWarm), Each(102'000));
  EXPECT_THAT(sample_one(device.workload("tiny blocks", 10'000)).valid_durations_ns(kWarm), Each(11'000));
  EXPECT_THAT(sample_one(device.workload("large blocks", 100'000)).valid_durations_ns(kWarm), Each(100'000));
}

TEST_F(Sampler, NoticesAProgramThatStartsOnTheGpuMeanwhile) {
  EXPECT_EQ(sample_one(device.workload("add", 1000)).gpu_wait_share, 0);
  const Workload overtaken{.run = [&](std::int64_t /*calls*/) {
    device.launch("add", 1000);
    if (device.in_sample()) device.taken_share = 0.5;
  }};
  EXPECT_TRUE(sample_one(overtaken).shared_gpu());
}

TEST_F(Sampler, TakesOnlyTheSeriesAskedFor) {
  options.only = {std::string(kWarm)};
  const Measurement measurement = sample_one(device.workload("add", 1000));
  EXPECT_THAT(measurement.series, ElementsAre(testing::Field(&Series::kind, kWarm)));
  EXPECT_THAT(measurement.kernels, testing::SizeIs(1));
}

TEST_F(Sampler, GivesColdWarmAndWallSeriesWithClocks) {
  const Measurement measurement = sample_one(device.workload("add", 1000));
  EXPECT_THAT(measurement.valid_durations_ns(kCold), testing::AllOf(testing::SizeIs(15), Each(2000)));
  EXPECT_THAT(measurement.valid_durations_ns(kWarm), Each(1000));
  EXPECT_GT(measurement.find_series(kWall)->calls_per_sample, 1);
  EXPECT_EQ(measurement.find_series(kCold)->stopped_on, "precision");
  EXPECT_EQ(measurement.find_series(kCold)->samples.back().clocks->sm_mhz, 1980);
}

TEST_F(Sampler, NoisyWorkStopsOnTheCountOrTheTime) {
  std::int64_t duration_ns = 1000;
  const Workload drifting{.run = [&](std::int64_t) { device.launch("add", duration_ns += 1000); }};
  options.precision = 1e-9;
  EXPECT_EQ(sample_one(drifting).find_series(kCold)->stopped_on, "count");
  options.time_cap_s = 0;
  EXPECT_EQ(sample_one(drifting).find_series(kCold)->stopped_on, "time");
}

TEST_F(Sampler, WorkloadsTakeTurnsInBlocks) {
  std::string turns;
  std::vector<Workload> workloads{device.workload("a", 1000), device.workload("b", 1000)};
  workloads[0].announce = [&] { turns += 'a'; };
  workloads[1].announce = [&] { turns += 'b'; };
  static_cast<void>(sample(device, workloads, options));
  EXPECT_THAT(turns, testing::EndsWith("abbaab"
                                       "abbaab"));
}

TEST_F(Sampler, EachCallGetsFreshArgumentsOutsideTheSample) {
  bool fresh = false;
  const Measurement measurement = sample_one({.run =
                                                  [&](std::int64_t calls) {
                                                    EXPECT_EQ(calls, 1);
                                                    EXPECT_TRUE(std::exchange(fresh, false));
                                                    device.launch("update", 1000);
                                                  },
                                              .restore =
                                                  [&] {
                                                    fresh = true;
                                                    device.launch("restoring copy", 5000);
                                                  }});
  EXPECT_THAT(measurement.valid_durations_ns(kCold), Each(2000));
  EXPECT_EQ(measurement.kernels.size(), 1);
}

TEST_F(Sampler, ASampleThatCompiledIsRejected) {
  std::int64_t sampled_calls = 0;
  Workload workload{.run = [&](std::int64_t) {
    sampled_calls += device.in_sample() ? 1 : 0;
    device.launch("add", 1000);
  }};
  workload.compilations = [&] { return sampled_calls >= 3 ? 1 : 0; };
  EXPECT_THAT(rejections(sample_one(workload)), ElementsAre("code was compiled during the sample"));
}

TEST_F(Sampler, ASampleWithFewerKernelsIsInvalidAndNotFast) {
  std::int64_t sampled_calls = 0;
  const Measurement measurement = sample_one({.run = [&](std::int64_t) {
    device.launch("first", 1000);
    if (!device.in_sample() || ++sampled_calls != 5) device.launch("second", 1000);
  }});
  EXPECT_THAT(rejections(measurement), ElementsAre("the call launched other kernels than most calls"));
  EXPECT_THAT(measurement.valid_durations_ns(kCold), Each(3000));
}

TEST_F(Sampler, WorkThatIsNeverTheSameHasNoTime) {
  int calls = 0;
  const Measurement measurement =
      sample_one({.run = [&](std::int64_t) { device.launch(std::to_string(++calls), 1); }});
  EXPECT_THAT(measurement.status.reason, testing::StartsWith("most samples were invalid"));
  EXPECT_THAT(measurement.valid_durations_ns(kCold), testing::IsEmpty());
}

TEST_F(Sampler, KernelsGetTheBytesOfTheirPartUnlessTheyShareIt) {
  const auto call = [&](CallTimer* timer) {
    device.launch("nvf::kernel_g11(int)", 1);
    for (const int kernels : {1, 2}) {
      if (timer != nullptr) timer->begin();
      for (int kernel = 0; kernel < kernels; ++kernel) device.launch("library", 1);
      if (timer != nullptr) timer->end();
    }
  };
  const auto part = [](const char* segment, std::optional<std::string> suffix, std::int64_t bytes) {
    return Part{.segment = segment, .kernel_suffix = std::move(suffix), .traffic = {{.bytes = bytes}}};
  };
  const Measurement measurement = sample_one(
      {.run = [&](std::int64_t) { call(nullptr); },
       .run_parts = [&](CallTimer& timer) { call(&timer); },
       .parts = {part("1", "_g1", 10), part("11", "_g11", 20), part("one", {}, 30), part("two", {}, 40)}});
  std::vector<std::pair<std::string, std::int64_t>> found;
  found.reserve(measurement.kernels.size());
  for (const Kernel& kernel : measurement.kernels)
    found.emplace_back(*kernel.segment, total_bytes(kernel.traffic).value_or(-1));
  EXPECT_EQ(found, (decltype(found){{"11", 20}, {"one", 30}, {"two", -1}, {"two", -1}}));
}

TEST_F(Sampler, RefusedCountersCostOnlyTheMeasuredBytes) {
  options.counters = true;
  const Measurement refused = sample_one(device.workload("add", 1000));
  EXPECT_TRUE(refused.ok());
  EXPECT_EQ(refused.counters_refused, "hardware counters need an NVIDIA GPU");
  EXPECT_EQ(refused.kernels.at(0).measured_bytes, std::nullopt);

  device.dram_bytes = {{4096}};
  EXPECT_EQ(sample_one(device.workload("add", 1000)).kernels.at(0).measured_bytes, 4096);
  device.dram_bytes = {{1, 2}};
  EXPECT_THAT(sample_one(device.workload("add", 1000)).counters_refused, Not(std::nullopt));
}

}  // namespace
}  // namespace fusescope
