#include <gmock/gmock.h>

#include <fstream>
#include <sstream>

#include "core/pages/flame_drawing.h"
#include "core/pages/segment_drawing.h"
#include "core/regions/compare/causes.h"
#include "core/regions/compare/host_figures.h"
#include "core/regions/segments/segment_graphs.h"
#include "core/report/svg.h"
#include "core/trace/charges.h"
#include "core/trace/scope_tree.h"
#include "core/trace/step_figures.h"
#include "core/views/cells.h"
#include "core/views/views.h"
#include "tests/core/report_fixture.h"

namespace fusescope {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

// One region under two compilers, on a GPU whose kernels take 1 us to start.
class Causes : public testing::Test {
 protected:
  void add(const std::string& provider, int kernels, std::int64_t kernel_bytes, double device_us,
           double wall_us) {
    Measurement measurement{.region = "r", .provider = provider, .checked = true};
    measurement.kernels.assign(kernels,
                               {.name = "k", .kind = "kernel", .traffic = {{.bytes = kernel_bytes}}});
    for (const auto& [kind, us] : {std::pair{kCold, device_us}, {kWarm, device_us}, {kWall, wall_us}}) {
      measurement.series.push_back(
          {std::string(kind), "count", 1,
           std::vector<Sample>(15, {.duration_ns = 1000 * us, .issue_ns = 1000 * wall_us})});
    }
    run.measurements.push_back(measurement);
  }

  std::string cell(const char* key) { return text_at(regions_view(run), 0, key); }

  fusescope::Run run{.devices = {{"cuda:0", "GPU", 50'000'000, 1000, "nominal", 200}},
                     .regions = {{.id = "r", .device = "cuda:0", .calls = 2}},
                     .copies = {{"cuda:0", 1000, {1001}}}};
};

TEST_F(Causes, ExtraKernelsAndTrafficAreSplitInMicroseconds) {
  add("nvfuser", 4, 50'000'000, 204, 204);
  add("inductor", 1, 100'000'000, 91, 91);
  const GapSplit split = split_gap(run, compare(run, run.regions[0])).front();
  EXPECT_THAT((std::vector{split.gap_us, split.host_us, split.launch_us, split.traffic_us, split.kernel_us}),
              testing::Pointwise(testing::DoubleNear(1e-6), {226, 0, 6, 200, 20}));
  EXPECT_EQ(cell("cause"), "4 kernels against 1: 100.0 MB of intermediates go through memory");
}

TEST_F(Causes, TheHostExplainsWallTimeButNoGapInDeviceTime) {
  add("nvfuser", 1, 2048, 1.6, 18);
  add("inductor", 1, 2048, 1.2, 12);
  EXPECT_THAT(cell("cause"), testing::AllOf(testing::StartsWith("1 kernel against 1: nvfuser's take"),
                                            testing::Not(HasSubstr("GB/s")),
                                            HasSubstr("By wall time both wait for the host")));
  EXPECT_EQ(split_gap(run, compare(run, run.regions[0])).back().main_cause(), "host");
}

TEST_F(Causes, ABandwidthNamesItsBytesAndSaysIfItIsAboveThePeak) {
  add("nvfuser", 1, 20'000'000, 40, 40);
  add("inductor", 1, 20'000'000, 16, 16);
  EXPECT_EQ(cell("cause"),
            "Slower code: nvfuser reaches 500.0 GB/s on its kernels' 20.0 MB, and inductor 1250 GB/s on its "
            "kernels' 20.0 MB (above the peak, so the cache serves some)");
}

TEST_F(Causes, TheWinnersByDeviceAndByWallTimeAreBothShown) {
  add("nvfuser", 1, 20'000'000, 30, 31);
  add("inductor", 2, 10'000'000, 24, 40);
  EXPECT_EQ(cell("best"), "inductor");
  EXPECT_EQ(cell("wall_best"), "nvfuser");
  EXPECT_THAT(cell("cause"), HasSubstr("but by wall time nvfuser wins"));
  EXPECT_EQ(text_at(causes_view(run), 1, "winner"), "nvfuser");
}

TEST_F(Causes, OnlyATimeWellOutsideColdAndWarmDisagrees) {
  add("nvfuser", 1, 1000, 100, 100);
  run.kernel_profiles = {{.context = Context::kCaptured, .kernels = {{.region = "r", .total_ns = 220'000}}}};
  EXPECT_EQ(cell("in_model_us"), "110.0");
  EXPECT_EQ(cell("in_model_disagrees"), "no");
  run.kernel_profiles[0].kernels[0].total_ns = 120'000;
  EXPECT_EQ(cell("in_model_disagrees"), "yes");
  EXPECT_EQ(problems_view(run).where("kind", "differs in the model").rows.size(), 1);
}

TEST_F(Causes, AGapThatIsGoneInsideTheModelHasNoVerdict) {
  add("nvfuser", 1, 20'000'000, 100, 100);
  add("inductor", 1, 20'000'000, 40, 40);
  const auto verdict_with = [&](double inside_us) {
    run.kernel_profiles = {
        {.context = Context::kCaptured, .kernels = {{.region = "r", .total_ns = 2000 * inside_us}}}};
    return cell("verdict");
  };
  EXPECT_EQ(verdict_with(200), "slower");
  EXPECT_EQ(verdict_with(90), "slower");
  EXPECT_EQ(verdict_with(45), "undecided");
  EXPECT_EQ(cell("cause"),
            "No verdict: a call under nvfuser takes 45.0 us inside the model, and 100.0 us on its own");
  EXPECT_EQ(compare(run, run.regions[0]).firm_saving_us("nvfuser"), 0);
}

// Both move the same bytes in one healthy kernel, on an H100's multiprocessors, until a test spoils the
// loser's.
class Flaws : public Causes {
 protected:
  Flaws() {
    run.devices[0].multiprocessors = {132, 2048, 32, 65536, 233'472, 1024};
    run.regions[0].traffic = {{.layout = "bfloat16[16777216]", .bytes = 67'108'864}};
    add("nvfuser", 1, 67'108'864, 200, 200);
    add("inductor", 1, 67'108'864, 80, 80);
    for (Measurement& measurement : run.measurements) {
      Kernel& kernel = measurement.kernels[0];
      kernel = {"k",
                "kernel",
                "16384, 1, 1",
                "128, 1, 1",
                32,
                0,
                0,
                {},
                {},
                {},
                kernel.traffic,
                WarpWork{true, 100, 0, 8, 0, 2, 32, 32, 32}};
    }
  }

  Kernel& slow() { return run.measurements[0].kernels[0]; }
  Kernel& fast() { return run.measurements[1].kernels[0]; }
  std::string flaws() { return text_at(causes_view(run), 0, "flaws"); }
};

TEST_F(Flaws, EachIsNamedWithItsEvidence) {
  const Kernel healthy = slow();
  EXPECT_THAT(cell("cause"), testing::Not(HasSubstr("loses most")));
  const auto expect = [&](const char* flaw, const char* evidence) {
    EXPECT_EQ(flaws(), flaw);
    EXPECT_THAT(cell("cause"),
                HasSubstr(std::string("The kernel that loses most under nvfuser ") + evidence));
    slow() = healthy;
  };
  slow().warp->double_instructions = 40;
  expect("double precision", "computes in double precision, in 40% of its instructions");
  slow().spills = 30;
  expect("spills", "spills 120 bytes a thread");
  slow().grid = "16, 1, 1";
  expect("few blocks", "launches 16 blocks for 132 multiprocessors");
  slow().warp->sectors = 256;
  expect("uncoalesced", "has uncoalesced loads or stores: a warp touches 8.0 times");
  slow().warp->special_instructions = 32;
  expect("recomputation", "recomputes values: it takes 67.1 million");
  slow().warp->wide_index_products = 40;
  expect("64-bit indexing", "indexes in 64 bits, with the work of 20 products");
  slow().warp->accesses = 16;
  expect("narrow accesses", "has narrow loads and stores, of 2 bytes");
  for (Measurement& measurement : run.measurements) {
    Sample& sample = measurement.series[0].samples[0];
    sample.clocks = {.sm_mhz = 1980};
    sample.kernel_ns = {static_cast<std::int64_t>(sample.duration_ns)};
  }
  slow().warp->bank_passes = 64;
  slow().warp->least_bank_passes = 4;
  EXPECT_THAT(flaws(), testing::Not(HasSubstr("bank conflicts")));
  slow().warp->bank_passes = 640;
  expect("bank conflicts", "has bank conflicts in shared memory, and so 160.0 times the passes");
  slow().warp->instructions = 140;
  EXPECT_THAT(flaws(), testing::Not(HasSubstr("instructions")));  // They take little of its time.
  slow().warp->instructions = 100'000;
  expect("instructions", "runs more instructions, 209715 million over all threads");
  slow().registers = 168;
  expect("occupancy", "has an occupancy of 19%, limited by 168 registers a thread");
  slow().shared_bytes = 100'000;
  expect("occupancy", "has an occupancy of 12%, limited by 100.0 kB of shared memory");
  slow().grid = "2323, 1, 1";
  expect("last wave", "has a last wave of blocks that fills only 10%");
}

TEST_F(Flaws, MachineCodeWithoutABranchIsCountedExactly) {
  for (Measurement& measurement : run.measurements) {
    Sample& sample = measurement.series[0].samples[0];
    sample.clocks = {.sm_mhz = 1980};
    sample.kernel_ns = {static_cast<std::int64_t>(sample.duration_ns)};
    measurement.kernels[0].segment = "s";
    std::string sass = "  @P0 EXIT ;\n";
    for (int line = measurement.provider == "nvfuser" ? 2400 : 2000; line > 2; --line)
      sass += "  FADD R0, R0, R1 ;\n";
    run.graphs.push_back({.region = "r",
                          .provider = measurement.provider,
                          .segments = {{.id = "s", .sass = sass + "  EXIT ;\n  BRA `(.L_x_0);\n"}}});
  }
  EXPECT_THAT(cell("cause"), HasSubstr("runs more instructions, 5033 million"));
  run.graphs[0].segments[0].sass->insert(0, "  @P1 BRA `(.L_x_1) ;\n");
  EXPECT_THAT(flaws(), testing::Not(HasSubstr("instructions")));
}

TEST_F(Flaws, ASmallSecondKernelIsBlamedIfItLosesMost) {
  Measurement& loser = run.measurements[0];
  loser.kernels.push_back({.name = "sum",
                           .kind = "kernel",
                           .grid = "48, 1, 1",
                           .block = "128, 1, 1",
                           .registers = 32,
                           .shared_bytes = 0,
                           .traffic = {{.bytes = 1000}}});
  slow().registers = 168;
  loser.series[0].samples[0].kernel_ns = {130'000, 70'000};
  run.measurements[1].series[0].samples[0].kernel_ns = {80'000};
  EXPECT_EQ(flaws(), "few blocks");
}

TEST_F(Flaws, WhatTheWinnerSharesOrTheRegionNeedsIsNoCause) {
  const std::string none = flaws();
  slow().warp->accesses = fast().warp->accesses = 16;
  slow().registers = fast().registers = 168;
  slow().warp->stack_bytes = 32;
  slow().spills = 8;
  slow().warp->double_instructions = 40;
  run.regions[0].traffic[0].layout = "float64[4194304]";
  EXPECT_EQ(flaws(), none);
  fast().warp.reset();
  EXPECT_EQ(flaws(), "narrow accesses");
}

TEST(WorkKind, TheOpDecidesButNotForGeneratedKernels) {
  const auto kind = [](const char* name, const char* op) {
    return name_of(work_kind({.kernel = {name, "kernel"}, .op = op}));
  };
  EXPECT_EQ(kind("triton_poi_fused__scaled_dot_product_flash_attention_mm_0", "aten.mm.default"), "fused");
  EXPECT_EQ(kind("cudnn_generated_fort_native_sdpa_sm90_flash_fprop_wgmma", ""), "attention");
  EXPECT_EQ(kind("sm90_xmma_fprop_implicit_gemm", ""), "convolution");
  EXPECT_EQ(kind("anything", "aten::addmm"), "matmul");
  EXPECT_EQ(kind("elementwise_kernel<convert>", "aten.mul.Tensor"), "other");
  EXPECT_EQ(kind("ncclDevKernel_AllReduce", ""), "communication");
}

TEST(BusyTime, OverlapsCountOnceInAnyOrder) {
  std::vector<Work> work;
  for (const auto& [start, end] : {std::pair{10, 20}, {40, 50}, {0, 5}, {15, 45}, {41, 42}, {60, 60}})
    work.push_back({.start_ns = start, .end_ns = end});
  EXPECT_EQ(busy_ns(work), 45);
}

TEST(ScopeTree, ParallelWorkIsNoPartOfElapsedTime) {
  ScopeTree tree;
  tree.begin(1, "call", 0);
  tree.begin(1, "search", 0);
  tree.end(1, "search", 30'000);
  for (const int thread : {2, 3}) tree.begin(thread, "nvrtc", 30'000);
  for (const int thread : {2, 3}) tree.end(thread, "nvrtc", 100'000);
  tree.end(1, "call", 100'000);
  const HostProfile profile{.samples_ns = {60'000}, .scopes = tree.scopes()};
  std::vector<std::tuple<std::string, double, double, bool>> found;
  for (const HostRow& row : host_rows(profile))
    found.emplace_back(row.scope, *row.total_us, row.self_us.value_or(-1), row.parallel);
  EXPECT_EQ(found, (decltype(found){{"total", 60, -1, false},
                                    {"call", 100, 70, false},
                                    {"nvrtc", 140, 140, true},
                                    {"search", 30, 30, false}}));

  const Drawing flame = flame_drawing(host_rows(profile), 1008);
  ASSERT_EQ(flame.boxes.size(), 3);
  EXPECT_DOUBLE_EQ(flame.boxes[1].width, 300);
  EXPECT_THAT(flame.texts.back().text, HasSubstr("other threads"));
}

SegmentGraph twelve_segments() {
  std::ostringstream text;
  text << std::ifstream(FUSESCOPE_TEST_DATA "/import/h100_twelve_segments.txt").rdbuf();
  const TensorLayout square{"float32", 4, {5, 5}, {5, 1}};
  return graph_of_dump(parse_nvfuser_dump(text.str()), {square, square});
}

TEST(SegmentGraphs, LibraryCallsJoinTheSegmentBetweenTheirNeighbours) {
  const SegmentGraph graph = twelve_segments();
  EXPECT_THAT(graph.segments[0].ops, ElementsAre("add", "Set.Permute"));
  EXPECT_EQ(graph.edges[0].bytes, 100);
  std::vector<Kernel> kernels;
  for (const char* segment :
       {"6", "aten.mm #0", "aten.mm #0", "8", "aten.mm #1", "2", "aten.zeros.default #2", "9"})
    kernels.push_back({.segment = segment});
  join_library_calls(graph, kernels);
  std::vector<std::string> joined;
  std::ranges::transform(kernels, std::back_inserter(joined),
                         [](const Kernel& kernel) { return *kernel.segment; });
  EXPECT_THAT(joined, ElementsAre("6", "0", "0", "8", "1", "2", "9", "9"));
}

TEST(SegmentGraphs, BoxesDoNotOverlapAndTextStaysText) {
  SegmentGraph graph = twelve_segments();
  graph.segments[0].scheduler = graph.edges[0].tensor = fixture::kHostile;
  const Drawing drawing = segment_drawings({graph_figures({}, graph)}).at(0);
  ASSERT_EQ(drawing.boxes.size(), 12 + 13);  // An input with many readers is drawn beside each.
  for (const DrawnBox& box : drawing.boxes) {
    for (const DrawnBox& other : drawing.boxes) {
      const auto is_clear = [](const DrawnBox& a, const DrawnBox& b) {
        return a.corner.x + a.width <= b.corner.x || a.corner.y + a.height <= b.corner.y;
      };
      EXPECT_TRUE(&box == &other || is_clear(box, other) || is_clear(other, box));
    }
  }
  EXPECT_THAT(drawing_svg(drawing),
              testing::AllOf(HasSubstr("&#60;script"), testing::Not(HasSubstr("<script"))));
}

}  // namespace
}  // namespace fusescope
