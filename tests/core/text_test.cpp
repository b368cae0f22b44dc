#include "core/report/text.h"

#include <gmock/gmock.h>
#include <rapidcheck/gtest.h>

#include "core/model/error.h"
#include "core/model/strings.h"
#include "core/report/svg.h"
#include "core/store/query.h"

// Text for a terminal.
namespace fusescope {
namespace {

using testing::HasSubstr;

TEST(PlainText, BlanksControlsAndMarksWhatWouldReorderOrBreak) {
  EXPECT_EQ(printable("a\033b\u009bc\u0085d\u2028e\n\x7f"), "a b c d e  ");
  EXPECT_EQ(printable_lines("a\r\n\tb"), "a \n\tb");
  // Overridden direction, a mark, two noncharacters, a surrogate, an overlong form and a cut character.
  for (const std::string& text :
       {std::string{'\xe2', '\x80', '\xae'}, std::string("\u200f"), std::string("\ufffe"),
        std::string("\U0001ffff"), std::string("\xed\xa0\x80"), std::string("\xc0\x9b"),
        std::string("\xe5\x8d")})
    EXPECT_THAT(printable(text), testing::MatchesRegex("(\ufffd)+"));
  EXPECT_EQ(printable("\u5377\u79ef \u05d0 e\u0301 \U0001f600"), "\u5377\u79ef \u05d0 e\u0301 \U0001f600");
}

TEST(PlainText, ReachesAnSvgFileOnlyPrintable) {
  const std::string svg = drawing_svg({.title = "\ufffe", .texts = {{{}, "<b>\uffff\xff\x01"}}});
  EXPECT_THAT(svg, HasSubstr("aria-label=\"\ufffd\""));
  EXPECT_THAT(svg, HasSubstr(">&#60;b&#62;\ufffd\ufffd <"));
}

TEST(PlainText, IsMeasuredCutAndWrappedInColumns) {
  EXPECT_EQ(columns_of("\u5377e\u0301"), 3U);
  EXPECT_EQ(elided("model.layers.11.mlp", 15), "model....11.mlp");
  EXPECT_EQ(elided("\u5377\u5377\u5377\u5377\u5377\u5377", 9), "\u5377\u5377...\u5377");
  EXPECT_THAT(wrapped("one two three_is_long", 7), testing::ElementsAre("one two", "three_i", "s_long"));
}

RC_GTEST_PROP(TextTable, FitsAnyWidthWhateverItsBytes,
              (const std::vector<std::array<std::string, 4>>& rows)) {
  Table table{.columns = {{"label", "Kernel", Unit::kText, true},
                          {"total_us", "Total", Unit::kMicroseconds, true},
                          {"module", "Module", Unit::kText, true},
                          {"advice", "Advice", Unit::kText, true},
                          {"note", "Note", Unit::kText, true}}};
  for (const auto& [label, module, advice, note] : rows)
    table.rows.push_back({label, 12.5, module, advice, note});
  const auto width = *rc::gen::inRange<std::size_t>(20, 200);
  const std::string text = table_text(table, width);
  RC_ASSERT(printable_lines(text) == text);
  for (const std::string_view line : split(text, '\n')) RC_ASSERT(columns_of(line) <= width);
}

TEST(TextTable, GivesLongTimesTheirOwnUnit) {
  Table table{.columns = {{"total_us", "Host", Unit::kMicroseconds, true}}, .rows = {{12.5}}};
  EXPECT_EQ(table_text(table, std::nullopt), "Host us\n   12.5\n");
  table.rows.push_back({1439382.0});
  EXPECT_EQ(table_text(table, std::nullopt), "   Host\n12.5 us\n 1.44 s\n");
}

TEST(Query, StopsAResultThatNeverEnds) {
  const std::string endless =
      "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT i FROM n";
  EXPECT_THAT([&] { static_cast<void>(query_run(FUSESCOPE_SAMPLE_RUN, endless, 10'000)); },
              testing::ThrowsMessage<InputError>(HasSubstr("LIMIT")));
  EXPECT_EQ(query_run(FUSESCOPE_SAMPLE_RUN, endless + " LIMIT 9", 10'000).rows.size(), 9U);
}

}  // namespace
}  // namespace fusescope
