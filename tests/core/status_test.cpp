#include "core/model/status.h"

#include <gtest/gtest.h>

namespace fusescope {
namespace {

TEST(Status, KeepsItsTextAndKnowsItsKind) {
  using enum Status::Kind;
  for (const auto& [text, kind] : {std::pair{"ok", kOk},
                                   {"skipped: out of memory: 3 GB", kSkipped},
                                   {"wrong values: output 0", kWrongValues},
                                   {"wrong values", kWrongValues},
                                   {"no reference: eager skipped: out of memory", kFailed},
                                   {"ok: but it crashed", kFailed},
                                   {"", kFailed}}) {
    EXPECT_EQ(Status::of_text(text).kind, kind) << text;
    EXPECT_EQ(Status::of_text(text).text(), text);
  }
  EXPECT_EQ(Status::of_text("skipped: no room").reason, "no room");
}

}  // namespace
}  // namespace fusescope
