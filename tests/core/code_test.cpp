#include <gmock/gmock.h>
#include <rapidcheck/gtest.h>

#include "core/diff/diff_code.h"
#include "core/model/strings.h"
#include "core/regions/code/compiled_code.h"
#include "core/store/reader.h"
#include "core/views/cells.h"
#include "core/views/views.h"

namespace fusescope {
namespace {

using testing::HasSubstr;
using testing::Not;

// The body starts with a pointer in %rd1, the second argument in %r2, and the thread's index in %r1.
std::string ptx_around(const std::string& body) {
  return ".visible .entry k(.param .u64 k_param_0, .param .u32 k_param_1)\n{\n"
         ".loc 1 2 0 // /home/me/k.py:2\nld.param.u64 %rd1, [k_param_0];\nld.param.u32 %r2, [k_param_1];\n"
         "mov.u32 %r1, %tid.x;\n" +
         body + "\nret;\n}\n.file 1 \"/home/me/k.py\"\n";
}

WarpWork walked(const std::string& body, const KernelArguments& arguments = {}) {
  return *walk_first_warp(parse_ptx(ptx_around(body)), {.grid = "8, 1, 1", .block = "128, 1, 1"}, arguments);
}

TEST(WarpWalk, AStrideIsJudgedOnlyWhereItIsKnown) {
  const std::string body =
      "mul.lo.s32 %r3, %r1, %r2; mad.wide.s32 %rd2, %r3, 4, %rd1; ld.global.b32 { %r4 }, [ %rd2 + 0 ];";
  const auto sectors = [](const WarpWork& work) {
    return std::tuple(work.accesses, work.sectors, work.least_sectors);
  };
  EXPECT_EQ(sectors(walked(body, {{}, 1})), std::tuple(1, 4, 4));
  EXPECT_EQ(sectors(walked(body, {{}, 64})), std::tuple(1, 32, 4));
  EXPECT_EQ(sectors(walked(body, {{}, 0})), std::tuple(0, 0, 0));
  EXPECT_EQ(sectors(walked(body)), std::tuple(1, 0, 0));
}

TEST(WarpWalk, ALoopIsFollowedToItsEndIfThatIsKnown) {
  const std::string body =
      "mov.b32 %r3, 0;\n$L1:\nex2.approx.f32 %f1, %f1; add.s32 %r3, %r3, 1; setp.lt.s32 %p1, %r3, %r2; @%p1 "
      "bra $L1;";
  const auto turns = [](const WarpWork& work) { return std::pair(work.special_instructions, work.is_whole); };
  EXPECT_EQ(turns(walked(body, {{}, 10})), std::pair(10L, true));
  EXPECT_EQ(turns(walked(body)), std::pair(1L, false));
  EXPECT_FALSE(walked("$L1: bra.uni $L1;").is_whole);
}

TEST(WarpWalk, CodeThatRunsOnlyForSomeDataIsNotCounted) {
  const WarpWork work = walked(
      "ld.global.f32 %f1, [%rd1]; setp.lt.f32 %p1, %f1, 0f47CE4780; @%p1 bra $L1; mul.f64 %fd1, %fd1, %fd1;"
      "$L1: ex2.approx.f32 %f1, %f1;");
  EXPECT_EQ(work.double_instructions, 0);
  EXPECT_EQ(work.special_instructions, 1);
}

TEST(WarpWalk, ARarePathMayLieAnywhereInTheText) {
  const WarpWork work = walked(
      "ld.global.f32 %f1, [%rd1]; setp.lt.f32 %p1, %f1, 0f47CE4780; @%p1 bra $Rare;"
      "$Back: ex2.approx.f32 %f1, %f1; ret;"
      "$Rare: mul.f64 %fd1, %fd1, %fd1; @%p1 bra $Rare; bra.uni $Back;");
  EXPECT_EQ(work.double_instructions, 0);
  EXPECT_EQ(work.special_instructions, 1);
}

TEST(WarpWalk, LoadsAreNotJudgedByTheFewThatAreCertain) {
  const WarpWork work = walked(
      "mad.wide.s32 %rd2, %r1, 16, %rd1; ld.global.u32 %r3, [%rd2]; setp.eq.s32 %p1, %r3, 0; @%p1 bra $L1;"
      "ld.global.v4.u32 {%r4,%r5,%r6,%r7}, [%rd2]; $L1: ret;");
  EXPECT_EQ(work.accesses, 0);
}

TEST(WarpWalk, NvfusersHiddenZeroHidesNoBranch) {
  const WarpWork work = walked(
      "ld.shared.u32 %r3, [_ZZN3nvf1kE14nvfuser_zero_s]; setp.lt.s32 %p1, %r1, %r3; @%p1 bra $L1;"
      "mad.wide.s32 %rd2, %r1, 16, %rd1; ld.global.v4.u32 {%r4,%r5,%r6,%r7}, [%rd2]; $L1: ret;");
  EXPECT_EQ(std::pair(work.access_bytes, work.is_whole), std::pair(16L, true));
}

TEST(WarpWalk, ThreadsThatMeetInABankTakeTurns) {
  const auto passes = [](const std::string& type, std::int64_t stride_bytes) {
    const WarpWork work =
        walked("mov.u32 %r4, tile; mad.lo.s32 %r3, %r1, %r2, %r4; ld.shared." + type + " %r5, [%r3];",
               {{}, stride_bytes});
    return std::pair(work.bank_passes, work.least_bank_passes);
  };
  EXPECT_EQ(passes("b32", 4), std::pair(1L, 1L));
  EXPECT_EQ(passes("b32", 0), std::pair(1L, 1L));
  EXPECT_EQ(passes("b16", 2), std::pair(1L, 1L));
  EXPECT_EQ(passes("b32", 128), std::pair(32L, 1L));
  EXPECT_EQ(passes("b32", 132), std::pair(1L, 1L));
  EXPECT_EQ(passes("v4.b32", 16), std::pair(4L, 4L));
  EXPECT_EQ(passes("v4.b32", 32), std::pair(8L, 4L));
}

TEST(WarpWalk, NeighbouringStoresAreJoinedAsTheAssemblerJoinsThem) {
  const auto passes = [](const std::string& between) {
    return walked("shl.b32 %r3, %r1, 3; st.shared.b32 [%r3], %r1;" + between + "st.shared.b32 [%r3+4], %r1;")
        .bank_passes;
  };
  EXPECT_EQ(passes(""), 2);
  EXPECT_EQ(passes("bar.sync 0;"), 4);
}

RC_GTEST_PROP(WarpWalk, DamagedCodeIsWalkedToAnEnd, ()) {
  const auto word = rc::gen::element<std::string>(
      "ld.global.v4.b32 ", "st.global ", "div.s64 ", "rem.u32 ", "shl.b64 ", "mul.hi.u64 ", "bfe.s32 ",
      "setp ", "bra ", "cp.async.global ", "ld.param.u32 ", "st.shared.v8.b128 ", "ld.shared.pred ", "@",
      "@!%r1 ", "%r1", "%rd1", "-1", "0", "0x8000000000000000", ",", ", ", ";", "; ", "[", "]", "{", "}", "+",
      "$L1", ": ", ".local ", "\n");
  const WarpWork work = walked(joined(*rc::gen::container<std::vector<std::string>>(word), ""));
  RC_ASSERT(work.instructions >= 3);
  RC_ASSERT(work.sectors <= kWarpThreads * work.accesses);
}

TEST(CompiledCode, ItGoesToTheSegmentOfItsLaunchWithoutPaths) {
  std::vector<Kernel> kernels{
      {.name = "nvf::k(nvf::Tensor<float, 1, 1>)", .grid = "1, 1, 1", .block = "32, 1, 1", .segment = "1"},
      {.name = "other", .grid = "1, 1, 1", .block = "32, 1, 1", .segment = "0"}};
  std::vector<Segment> segments{{.id = "0"}, {.id = "1"}};
  add_compiled_code(
      {{"k", ptx_around(""), "\t.section .text.k\n  /*0000*/   @P0 EXIT ;\n.L_x_0:\n  /*0010*/  NOP;\n"}},
      kernels, segments);
  EXPECT_TRUE(kernels[0].warp && !kernels[1].warp && !segments[0].ptx);
  EXPECT_THAT(*segments[1].ptx, testing::AllOf(HasSubstr("mov.u32 %r1, %tid.x;"), Not(HasSubstr("/home"))));
  EXPECT_EQ(segments[1].sass, "  @P0 EXIT ;\n.L_x_0:\n");
}

TEST(Code, TheSampleHasEachKernelsSourceUnderItsOpsAndLines) {
  const fusescope::Run run = read_run(FUSESCOPE_SAMPLE_RUN);
  const Table rows = code_view(run).where("region", run.region("fea4").id).where("form", "source");
  ASSERT_EQ(rows.rows.size(), 2);
  EXPECT_THAT(text_at(rows, 0, "kernel"), testing::MatchesRegex("nvfuser_pointwise_f._c1_r0_g0"));
  EXPECT_THAT(text_at(rows, 1, "kernel"), testing::MatchesRegex("triton_poi_fused[a-z_]*_0"));
  const SegmentGraph& graph =
      *std::ranges::find(run.graphs, run.region("fea4").id + " inductor", &SegmentGraph::name);
  EXPECT_THAT(listing_of(run, graph, CodeForm::kSource),
              testing::AllOf(testing::StartsWith("# Segment 0, pointwise, "),
                             HasSubstr("# modeling_llama.py:"), HasSubstr("tl.store(")));
}

TEST(Code, ADiffHasTheChangedLinesButNotNvfusersCounters) {
  const auto graph = [](const std::string& code) {
    return SegmentGraph{"g", "r", "nvfuser", {{.id = "0", .code = code}}};
  };
  const std::vector earlier{graph("void nvfuser_pointwise_f0_c1_r0_g2() {\n  a;\n}")};
  EXPECT_EQ(
      code_changes(earlier, graph("void nvfuser_pointwise_f7_c1_r0_g2() {\n  a;\n}"), CodeForm::kSource), "");
  EXPECT_THAT(
      *code_changes(earlier, graph("void nvfuser_pointwise_f0_c1_r0_g2() {\n  b;\n}"), CodeForm::kSource),
      HasSubstr("-  a;\n+  b;\n"));
  EXPECT_EQ(code_changes(earlier, earlier[0], CodeForm::kPtx), std::nullopt);
  EXPECT_EQ(code_changes({}, earlier[0], CodeForm::kSource), std::nullopt);
}

}  // namespace
}  // namespace fusescope
