#include "core/regions/cut/eager_layouts.h"

#include <gtest/gtest.h>

#include "core/store/reader.h"

namespace fusescope {
namespace {

// Strides, offsets, and which outputs share a buffer.
std::vector<Sizes> form_of(const std::vector<Value>& outputs) {
  std::vector<Sizes> forms;
  std::map<std::int64_t, std::int64_t> buffers;
  for (const Value& output : outputs) {
    const TensorLayout& tensor = *output.tensor;
    Sizes& form = forms.emplace_back(
        Sizes{buffers.try_emplace(tensor.storage, std::ssize(buffers)).first->second, tensor.offset});
    for (std::size_t axis = 0; axis < tensor.shape.size(); ++axis) {
      if (tensor.shape[axis] > 1) form.push_back(tensor.strides[axis]);
    }
  }
  return forms;
}

TEST(EagerLayouts, AreClaimedOnlyWhereNvfuserReallyGaveThem) {
  const fusescope::Run run = read_run(FUSESCOPE_SAMPLE_RUN);
  int claimed = 0;
  int different = 0;
  for (const Region& region : run.regions) {
    const RegionDefinition definition = definition_of(region);
    const bool are_equal = form_of(definition.aten->outputs) == form_of(definition.nvfuser->outputs);
    EXPECT_TRUE(are_equal || !has_eager_layouts(definition)) << region.id;
    claimed += has_eager_layouts(definition) ? 1 : 0;
    different += are_equal ? 0 : 1;
  }
  EXPECT_GE(2 * claimed, std::ssize(run.regions));
  EXPECT_GT(different, 0);
}

}  // namespace
}  // namespace fusescope
