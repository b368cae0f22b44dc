#include "core/ops/layout.h"

#include <gtest/gtest.h>
#include <rapidcheck.h>

#include <set>

namespace fusescope {
namespace {

void enumerate(const TensorLayout& view, std::size_t dim, std::int64_t element,
               std::set<std::int64_t>& bytes) {
  if (dim == view.shape.size()) {
    for (std::int64_t byte = 0; byte < view.element_bytes; ++byte)
      bytes.insert(element * view.element_bytes + byte);
    return;
  }
  for (std::int64_t index = 0; index < view.shape[dim]; ++index) {
    enumerate(view, dim + 1, element + index * view.strides[dim], bytes);
  }
}

std::int64_t pick(std::int64_t low, std::int64_t high) {
  return *rc::gen::resize(100, rc::gen::inRange(low, high + 1));
}

TEST(DistinctBytes, MatchesEnumerationOfAddresses) {
  EXPECT_TRUE(rc::check([] {
    std::vector<TensorLayout> views(static_cast<std::size_t>(pick(1, 3)));
    std::set<std::int64_t> bytes;
    for (TensorLayout& view : views) {
      view.element_bytes = std::int64_t{1} << pick(0, 3);
      view.offset = pick(0, 40);
      for (std::int64_t dim = pick(0, 4); dim > 0; --dim) {
        view.shape.push_back(pick(0, 20) == 0 ? 0 : pick(1, 6));
        view.strides.push_back(pick(0, 1) == 0 ? pick(-2, 4) : pick(0, 50));
      }
      enumerate(view, 0, view.offset, bytes);
    }
    RC_ASSERT(distinct_bytes(views) == std::ssize(bytes));
  }));
}

TEST(DistinctBytes, KnowsTheUsualViews) {
  const auto floats = [](Sizes shape, Sizes strides, std::int64_t offset = 0) {
    return TensorLayout{"float32", 4, std::move(shape), std::move(strides), offset};
  };
  EXPECT_EQ(distinct_bytes({floats({1000, 100}, {1000, 1})}), 400'000);
  EXPECT_EQ(distinct_bytes({floats({4096, 256}, {0, 1})}), 1024);
  EXPECT_EQ(distinct_bytes({floats({98, 3}, {1, 1})}), 400);
  EXPECT_EQ(distinct_bytes({floats({1000, 32}, {64, 1}), floats({1000, 32}, {64, 1}, 32)}), 256'000);
  EXPECT_EQ(distinct_bytes({floats({1 << 20, 1 << 20}, {1, 1 << 20})}), std::int64_t{4} << 40);
}

}  // namespace
}  // namespace fusescope
