#include <gmock/gmock.h>

#include "core/regions/cut/region.h"
#include "core/regions/cut/source.h"

namespace fusescope {
namespace {

// The nvFuser source of a region that divides by each constant in turn.
std::string stored_source(const std::vector<double>& exact, double printed) {
  const TensorLayout floats{.dtype = "float32", .element_bytes = 4, .shape = {8}, .strides = {1}};
  Program aten{.arguments = {"x"}, .outputs = {{"x", floats}}};
  for (const double constant : exact) {
    const Value quotient{aten.outputs[0].name + "q", floats};
    aten.ops.push_back({.target = "aten.div.Tensor",
                        .args = {{{"ref", aten.outputs[0].name}}, constant},
                        .results = {quotient}});
    aten.outputs = {quotient};
  }
  const Program nvfuser{.arguments = {"x"},
                        .ops = {{.target = "ops.reciprocal", .args = {printed}, .results = {{"c"}}}}};
  const RegionDefinition definition{
      .device = "cuda:0", .inputs = {{"x", floats}}, .aten = aten, .nvfuser = nvfuser};
  return source_of(make_region(definition, {}).value_or(Region{})).nvfuser.value_or("");
}

TEST(Constants, WhatNvfuserPrintsRoundedIsStoredExactly) {
  EXPECT_THAT(stored_source({8, 2.772588722239781}, 2.77259), testing::HasSubstr("(2.772588722239781)"));
}

TEST(Constants, OneWithNoMatchOrTwoStaysAsPrinted) {
  EXPECT_THAT(stored_source({8}, 2.77259), testing::HasSubstr("(2.77259)"));
  EXPECT_THAT(stored_source({2.772588, 2.772589}, 2.77259), testing::HasSubstr("(2.77259)"));
}

}  // namespace
}  // namespace fusescope
