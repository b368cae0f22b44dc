#include <gmock/gmock.h>

#include <fstream>
#include <sstream>

#include "core/regions/segments/segment_accesses.h"

namespace fusescope {
namespace {

// What nvFuser 0.2.36 printed on an H200 for the backward rotary embedding of the sample's Llama.
NvfuserDump rotary_backward() {
  std::ostringstream text;
  text << std::ifstream(FUSESCOPE_TEST_DATA "/nvfuser_rotary_backward.txt").rdbuf();
  return parse_nvfuser_dump(text.str());
}

std::map<std::string, std::int64_t> bytes_by_segment(const NvfuserDump& dump,
                                                     const std::vector<TensorLayout>& arguments) {
  std::map<std::string, std::int64_t> bytes;
  for (const auto& [id, accesses] : segment_accesses(dump, arguments)) {
    bytes[id] = total_bytes(traffic_of(accesses)).value_or(-1);
    EXPECT_EQ(total_low_bytes(traffic_of(accesses)).value_or(-1), bytes[id]);
  }
  return bytes;
}

TEST(NvfuserDump, EachKernelIsChargedForWhatItTouches) {
  constexpr std::int64_t kWhole = 8 * 32 * 1024 * 64 * 2;
  constexpr std::int64_t kTable = 1024 * 64 * 4;  // Expanded over batch and heads
  // 4 and 5 slice half of their input. 6 and 7 read one whole gradient and two halves.
  const std::map<std::string, std::int64_t> expected{
      {"2", 2 * kWhole + kTable}, {"3", 2 * kWhole + kTable}, {"4", kWhole}, {"5", kWhole},
      {"6", 3 * kWhole + kTable}, {"7", 3 * kWhole + kTable}};
  EXPECT_EQ(bytes_by_segment(rotary_backward(), {}), expected);
}

TEST(NvfuserDump, SymbolicSizesComeFromTheArguments) {
  const DumpTensor input{"T0", "float", {"i0", "i1"}};
  const DumpTensor output{"T1", "__half", {"( i0 * i1 )"}};
  NvfuserDump dump{{input}, {{"0", "pointwise", {input}, {output}, {{{output}, {input}, "reshape"}}}}};
  EXPECT_EQ(bytes_by_segment(dump, {{"float32", 4, {10, 20}, {20, 1}}}).at("0"), 200 * 6);
  EXPECT_EQ(bytes_by_segment(dump, {}).at("0"), -1);
}

TEST(NvfuserDump, ExtentsAreEvaluatedOrLeftUnknown) {
  EXPECT_EQ(evaluate_extent("( ( __to_index(( 0 + 32 )) ) + i2 )", {{"i2", 5}}), 37);
  EXPECT_EQ(evaluate_extent("( ceilDiv(( fmax(-3, 10) ), 4) )", {}), 3);
  for (const char* unknown : {"i9", "( 1 / 0 )", "( where(1, 2) )", "( 1 + ", ""}) {
    EXPECT_EQ(evaluate_extent(unknown, {}), std::nullopt) << unknown;
  }
}

TEST(NvfuserDump, AFusionOfOneSegmentHasNone) {
  EXPECT_TRUE(parse_nvfuser_dump("Inputs:\n%kernel {\n}").segments.empty());
}

}  // namespace
}  // namespace fusescope
