#include "core/regions/cut/cut.h"

#include <gmock/gmock.h>

namespace fusescope {
namespace {

using testing::ElementsAre;

TEST(Cut, AMatmulSeparatesWhatComesBeforeItFromWhatComesAfter) {
  // y = (x * x).sum(); z = x @ x; z.sin() + y.cos()
  const std::vector<GraphNode> graph{{"aten.mul.Tensor", {}},   {"aten.sum.default", {0}},
                                     {"aten.mm.default", {}},   {"aten.sin.default", {2}},
                                     {"aten.cos.default", {1}}, {"aten.add.Tensor", {3, 4}}};
  EXPECT_THAT(cut_graph(graph), ElementsAre(ElementsAre(0, 1, 4), ElementsAre(3, 5)));
}

TEST(Cut, UnconnectedOpsAndForeignOpsAreNotMerged) {
  const std::vector<GraphNode> graph{
      {"aten.sin.default", {}}, {"aten.cos.default", {}}, {"mylib.op.default", {0}}, {"", {1}}};
  EXPECT_THAT(cut_graph(graph), ElementsAre(ElementsAre(0), ElementsAre(1)));
}

}  // namespace
}  // namespace fusescope
