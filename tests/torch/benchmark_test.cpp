#include <ATen/core/jit_type.h>
#include <ATen/ops/arange.h>
#include <ATen/ops/ones.h>
#include <ATen/ops/zeros.h>
#include <c10/core/InferenceMode.h>
#include <fusescope/benchmark.h>
#include <gmock/gmock.h>
#include <torch/cuda.h>

#include <algorithm>
#include <cmath>

namespace fusescope {
namespace {

using testing::AllOf;
using testing::Each;
using testing::ElementsAre;
using testing::Gt;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Key;
using testing::SizeIs;
using testing::ThrowsMessage;

constexpr BenchmarkOptions kQuick{.time_cap_s = 0.001};

void do_nothing(Args& /*args*/) {}

c10::impl::GenericList list_of(const Args& items) {
  c10::impl::GenericList list(c10::AnyType::get());
  for (const c10::IValue& item : items) list.push_back(item);
  return list;
}

c10::IValue tuple_of(const Args& items) { return c10::ivalue::Tuple::create(items); }

c10::IValue dict_of(const std::string& key, const c10::IValue& value) {
  const c10::impl::GenericDict dict(c10::StringType::get(), c10::AnyType::get());
  dict.insert(key, value);
  return dict;
}

float sum_of(const c10::IValue& value) { return value.toTensor().sum().item<float>(); }

// On a device without a cache flush, which is most of the time that a test on the CPU takes.
template <typename Function>
BenchmarkResult run_quickly(const Function& fn, const Args& args, const Kwargs& kwargs = {}) {
  register_device("host", [](int) {});
  return benchmark(fn, args, kwargs, "host", kQuick);
}

TEST(InferDevice, FindsATensorAtAnyDepth) {
  const c10::IValue nested = list_of({1, tuple_of({"text", dict_of("w", at::ones({2}, at::kMeta))})});
  EXPECT_EQ(infer_device({2.5, nested}), c10::Device("meta"));
  EXPECT_EQ(infer_device({}, {{"state", nested}}), c10::Device("meta"));
  EXPECT_EQ(infer_device({at::Tensor(), std::vector{at::ones({2})}}), c10::Device("cpu"));
}

TEST(InferDevice, NamesTheArgumentsOnEachDevice) {
  const Args args{at::ones({2}), list_of({0, at::ones({2})})};
  const Kwargs kwargs{{"state", dict_of("w", tuple_of({at::ones({2}, at::kMeta)}))}};
  EXPECT_THAT([&] { return benchmark([](Args&, Kwargs&) {}, args, kwargs); },
              ThrowsMessage<ArgumentError>(
                  HasSubstr("args[0], args[1][1] on cpu; kwargs['state']['w'][0] on meta.")));
}

TEST(InferDevice, NamesTheArgumentsWhenNoneIsATensor) {
  EXPECT_THAT(
      [] {
        return infer_device({1}, {{"mode", "fast"}});
      },
      ThrowsMessage<ArgumentError>(HasSubstr("args[0] is Int, kwargs['mode'] is String")));
  EXPECT_THAT([] { return benchmark(do_nothing); },
              ThrowsMessage<std::invalid_argument>(HasSubstr("args and kwargs are empty")));
}

TEST(Benchmark, GivesThreeSeriesAndTheirQuantilesOnTheCpu) {
  const auto sine = [](const Args& args) { return args[0].toTensor().sin(); };
  const BenchmarkResult result = benchmark(sine, {at::ones({64})}, {}, std::nullopt, kQuick);
  EXPECT_EQ(result.device, "cpu");
  ASSERT_THAT(result.samples_us,
              ElementsAre(Key(SeriesKind::kCold), Key(SeriesKind::kWarm), Key(SeriesKind::kWall)));
  for (const auto& series : result.samples_us) EXPECT_THAT(series.second, AllOf(SizeIs(Gt(14)), Each(Gt(0))));
  EXPECT_EQ(result.quantile_us(1), std::ranges::max(result.samples_us.at(SeriesKind::kCold)));
  EXPECT_THAT(result.kernels, IsEmpty());
}

TEST(Benchmark, QuantilesComeFromTheRightSeries) {
  BenchmarkResult result{.samples_us = {{SeriesKind::kCold, {60, 10, 20, 30, 40, 50}},
                                        {SeriesKind::kWarm, {1, 2, 3}},
                                        {SeriesKind::kWall, {7}}}};
  EXPECT_EQ(result.quantiles_us(), (std::map<double, double>{{0.2, 20}, {0.5, 35}, {0.8, 50}}));
  EXPECT_EQ(result.wall_us(), 7);
  result.samples_us.erase(SeriesKind::kCold);
  EXPECT_EQ(result.median_us(), 2);
  EXPECT_THROW(static_cast<void>(result.quantile_us(0.5, SeriesKind::kCold)), ArgumentError);
  EXPECT_THROW(static_cast<void>(result.quantile_us(50)), ArgumentError);
}

TEST(Benchmark, AnExplicitDeviceWins) {
  register_device("meta", [](int) {});
  const Args mixed{at::ones({2}), at::ones({2}, at::kMeta)};
  EXPECT_EQ(benchmark(do_nothing, mixed, {}, "meta", kQuick).device, "meta");
  EXPECT_EQ(benchmark(do_nothing, {at::ones({2})}, {}, c10::Device("meta:1"), kQuick).device, "meta:1");
  EXPECT_EQ(benchmark(do_nothing, {}, {}, at::kCPU, kQuick).device, "cpu");
}

TEST(Benchmark, RefusesBadDevicesAndOptions) {
  const auto refusal = [](const std::string& device, const BenchmarkOptions& options = kQuick) {
    return [=] { return benchmark(do_nothing, {}, {}, device, options); };
  };
  EXPECT_THAT(refusal("abacus"), ThrowsMessage<ArgumentError>(HasSubstr("register_device")));
  EXPECT_THAT(refusal("cpu:x"), ThrowsMessage<ArgumentError>(HasSubstr("not a device")));
  EXPECT_THAT(refusal("cuda:256"), ThrowsMessage<ArgumentError>(HasSubstr("torch sees")));
  EXPECT_THAT(refusal("cpu", {.precision = NAN}), ThrowsMessage<ArgumentError>(HasSubstr("precision")));
  EXPECT_THAT(
      [] {
        return run_quickly(do_nothing, {}, {{"unused", 1}});
      },
      ThrowsMessage<ArgumentError>(HasSubstr("takes none")));
  EXPECT_THROW(register_device("abacus", {}), ArgumentError);
}

TEST(Benchmark, TheFunctionsExceptionPassesThrough) {
  int calls = 0;
  const auto fail_later = [&](Args&) {
    if (++calls == 10) throw std::out_of_range("mine");
  };
  EXPECT_THAT([&] { return run_quickly(fail_later, {}); }, ThrowsMessage<std::out_of_range>("mine"));
}

TEST(RegisteredDevice, IsInferredSynchronizedAndFlushed) {
  static std::vector<int> waits;
  static std::size_t flushes;
  waits.clear();
  flushes = 0;
  const auto increment = [](Args& args) { args[0].toTensor().add_(1); };
  const Args args{at::ones({2}, at::kMeta)};

  register_device("meta", [](int index) { waits.push_back(index); });
  const BenchmarkResult unflushed = benchmark(increment, args, {}, std::nullopt, kQuick);
  EXPECT_EQ(unflushed.device, "meta");
  EXPECT_THAT(unflushed.samples_us, ElementsAre(Key(SeriesKind::kWarm), Key(SeriesKind::kWall)));
  EXPECT_THAT(waits, AllOf(SizeIs(Gt(30)), Each(0)));

  register_device(
      "meta", [](int) {}, [](int index) { flushes += index == 3 ? 1 : 0; });
  const BenchmarkResult flushed = benchmark(increment, args, {}, "meta:3", kQuick);
  EXPECT_EQ(flushes, flushed.samples_us.at(SeriesKind::kCold).size());
}

TEST(FreshArguments, AreGivenToAFunctionThatUpdatesInPlace) {
  const at::Tensor x = at::ones({4});
  const at::Tensor weight = at::ones({2});
  const auto version = x._version();
  std::vector<float> seen;
  run_quickly(
      [&](Args& args, Kwargs& kwargs) {
        seen.push_back(sum_of(args[0]) + sum_of(kwargs.at("weight")));
        args[0].toTensor().add_(1);
        kwargs.at("weight").toTensor().resize_({100}).fill_(7);
      },
      {x}, {{"weight", weight}});
  EXPECT_THAT(seen, AllOf(SizeIs(Gt(30)), Each(6)));
  EXPECT_EQ(sum_of(x) + sum_of(weight), 6);
  EXPECT_EQ(x._version(), version);
}

TEST(FreshArguments, AreGivenToAFunctionThatClearsAnyContainer) {
  const std::vector<std::function<void(Args&, Kwargs&)>> spoilers{
      [](Args& args, Kwargs&) { args.clear(); }, [](Args&, Kwargs& kwargs) { kwargs.clear(); },
      [](Args& args, Kwargs&) { args[0].toTupleRef().elements()[0].toList().clear(); },
      [](Args&, Kwargs& kwargs) { kwargs.at("state").toGenericDict().clear(); },
      [](Args& args, Kwargs&) { args[1] = 2; }};
  const Args originals{tuple_of({std::vector{at::ones({2})}}), 1};
  const Kwargs named{{"state", dict_of("w", at::ones({2}))}};
  const auto is_whole = [](const Args& args, const Kwargs& kwargs) {
    return args.size() == 2 && args[0].toTupleRef().elements()[0].toTensorList().size() == 1 &&
           args[1].toInt() == 1 && kwargs.size() == 1 && kwargs.at("state").toGenericDict().size() == 1;
  };
  for (const auto& spoil : spoilers) {
    std::vector<bool> whole;
    run_quickly(
        [&](Args& args, Kwargs& kwargs) {
          whole.push_back(is_whole(args, kwargs));
          spoil(args, kwargs);
        },
        originals, named);
    EXPECT_THAT(whole, AllOf(SizeIs(Gt(30)), Each(true)));
    EXPECT_TRUE(is_whole(originals, named));
  }
}

TEST(FreshArguments, KeepStridesOffsetsAndAliasing) {
  for (const bool requires_grad : {false, true}) {
    const at::Tensor base = at::arange(24, at::kFloat).set_requires_grad(requires_grad).mul(1).view({4, 6});
    const Args originals{base, base.t().slice(0, 1, 6, 2), base[1].expand({3, 6}), base};
    std::vector<bool> alike;
    run_quickly(
        [&](Args& args) {
          for (std::size_t index = 0; index < args.size(); ++index) {
            const at::Tensor& given = args[index].toTensor();
            const at::Tensor& original = originals[index].toTensor();
            alike.push_back(given.equal(original) && given.strides() == original.strides() &&
                            given.storage_offset() == original.storage_offset() &&
                            given.requires_grad() == requires_grad && !given.is_alias_of(base) &&
                            given.is_alias_of(args[0].toTensor()) && args[0].is(args[3]));
          }
          args[0].toTensor().mul_(2);
        },
        originals);
    EXPECT_THAT(alike, AllOf(SizeIs(Gt(30)), Each(true)));
  }
}

TEST(FreshArguments, AreGivenAfterAWriteThatBumpsNoVersion) {
  for (const bool inference : {false, true}) {
    const c10::InferenceMode mode(inference);
    std::vector<float> seen;
    run_quickly([&](Args& args) { seen.push_back((*args[0].toTensor().data_ptr<float>())++); },
                {at::zeros({1})});
    EXPECT_THAT(seen, AllOf(SizeIs(Gt(30)), Each(0)));
  }
}

TEST(FreshArguments, AreGivenWhenOnlyLaterCallsChangeThem) {
  std::vector<float> seen;
  const BenchmarkResult result = run_quickly(
      [&](Args& args) {
        seen.push_back(sum_of(args[0]));
        if (seen.size() > 3) args[0].toTensor().add_(1);
      },
      {at::zeros({1})});
  const auto samples = std::ssize(result.samples_us.at(SeriesKind::kWarm)) +
                       std::ssize(result.samples_us.at(SeriesKind::kWall));
  EXPECT_THAT(std::vector(seen.end() - samples, seen.end()), Each(0));
}

TEST(FreshArguments, CarryTheGradientAndDoNotAccumulateIt) {
  const at::Tensor x = at::ones({2}).set_requires_grad(true);
  x.mutable_grad() = at::ones({2});
  std::vector<float> seen;
  run_quickly(
      [&](Args& args) {
        seen.push_back(sum_of(args[0].toTensor().grad()));
        args[0].toTensor().sum().backward();
      },
      {x});
  EXPECT_THAT(seen, AllOf(SizeIs(Gt(30)), Each(2)));
  EXPECT_EQ(sum_of(x.grad()), 2);
}

TEST(FreshArguments, AreMadeOnceForAFunctionThatOnlyReads) {
  const c10::impl::GenericList cycle = list_of({at::ones({2})});
  cycle.push_back(cycle);
  at::Tensor first;
  std::vector<bool> same;
  run_quickly(
      [&](Args& args) {
        if (!first.defined()) first = args[0].toTensor();
        same.push_back(first.is_same(args[0].toTensor()));
      },
      {at::ones({2}), std::nan(""), "text", c10::IValue(), at::Tensor(), at::ones({2}).to_sparse(), cycle});
  cycle.clear();
  EXPECT_THAT(same, AllOf(SizeIs(Gt(30)), Each(true)));
}

class Cuda : public testing::Test {
 protected:
  void SetUp() override {
    if (!torch::cuda::is_available()) GTEST_SKIP() << "torch sees no GPU.";
  }
};

TEST_F(Cuda, ListsEachKernelOfACall) {
  const auto chain = [](const Args& args) { return args[0].toTensor().sin().sin().cos(); };
  const BenchmarkResult result = benchmark(chain, {at::ones({1 << 20}, at::kCUDA)});
  EXPECT_EQ(result.device, "cuda:0");
  EXPECT_THAT(result.samples_us.at(SeriesKind::kCold), Each(Gt(0)));
  ASSERT_THAT(result.kernels, SizeIs(2));
  EXPECT_THAT(result.kernels[0].name, HasSubstr("sin"));
  EXPECT_EQ(result.kernels[0].count, 2);
  EXPECT_THAT(result.kernels[1].name, HasSubstr("cos"));
  EXPECT_EQ(result.kernels[1].count, 1);
  for (const BenchmarkKernel& kernel : result.kernels) {
    EXPECT_GT(kernel.median_us.value_or(0), 0);
    EXPECT_GT(kernel.registers.value_or(0), 0);
  }
}

TEST_F(Cuda, RestoringIsNotAmongTheKernels) {
  const at::Tensor x = at::ones({1024}, at::kCUDA);
  const BenchmarkResult result = benchmark([](Args& args) { args[0].toTensor().sin_(); }, {x});
  ASSERT_THAT(result.kernels, SizeIs(1));
  EXPECT_THAT(result.kernels[0].name, HasSubstr("sin"));
  EXPECT_EQ(result.kernels[0].count, 1);
  EXPECT_EQ(sum_of(x), 1024);
}

TEST_F(Cuda, IncrementingIndicesNeverFaults) {
  const auto gather_and_step = [](Args& args) {
    static_cast<void>(args[0].toTensor().index_select(0, args[1].toTensor()));
    args[1].toTensor().add_(1);
  };
  const at::Tensor indices = at::arange(8, at::TensorOptions(at::kLong).device(at::kCUDA));
  EXPECT_THAT(benchmark(gather_and_step, {at::ones({8}, at::kCUDA), indices}).kernels, SizeIs(2));
  EXPECT_EQ(sum_of(indices), 28);
}

TEST_F(Cuda, WithoutAnIndexMeansTheCurrentDeviceAndPinnedMemoryStaysPinned) {
  std::vector<bool> pinned;
  const auto upload = [&](Args& args) {
    pinned.push_back(args[0].toTensor().is_pinned());
    return args[0].toTensor().to(at::kCUDA, at::kFloat, /*non_blocking=*/true);
  };
  const BenchmarkResult result = benchmark(upload, {at::ones({1024}).pin_memory()}, {}, "cuda");
  EXPECT_EQ(result.device, "cuda:0");
  EXPECT_THAT(result.kernels, SizeIs(1));
  EXPECT_THAT(pinned, Each(true));
}

}  // namespace
}  // namespace fusescope
