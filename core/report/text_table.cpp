#include "core/report/text_table.h"

#include <fmt/core.h>
#include <sys/ioctl.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <map>

#include "core/model/strings.h"
#include "core/views/cells.h"
#include "core/views/plain_text.h"
#include "core/views/wording.h"

namespace fusescope {
namespace {

constexpr std::size_t kGapColumns = 2;
constexpr std::size_t kNarrowestTerminal = 20;
constexpr double kLongTimeUs = 100'000;  // In a column that has one, each time chooses its unit.
// A name is cut to the first width before a lesser column goes, and to the second before any other does.
constexpr std::size_t kRoomyNameColumns = 36;
constexpr std::size_t kTightNameColumns = 16;

constexpr std::array kSentenceKeys{"finding", "advice", "message", "reason", "cause", "passes", "value"};

// Both in the order in which they go. After them, columns go from the right.
constexpr std::array kLesserKeys{
    "registers", "copy_percent", "wall_iqr_us", "direction", "measured_bytes", "context", "peak_memory_bytes",
    "dtype",     "depth",        "checked",     "best",      "parallel",       "kernels", "region_name"};
constexpr std::array kMiddlingKeys{"kind",         "profile",  "bytes",  "tflop_per_s", "shapes",
                                   "calls",        "limit_us", "source", "count",       "eager_us",
                                   "peak_percent", "wall_us",  "ratio",  "inductor_us", "nvfuser_us"};

struct TextColumn {
  const Column* column = nullptr;
  std::vector<std::string> texts;  // The title, then the rows
  std::size_t width = 0;

  void measure() {
    width = 0;
    for (const std::string& text : texts) width = std::max(width, columns_of(text));
  }
  // Figures and verdicts are never cut.
  [[nodiscard]] std::size_t width_with(std::size_t name_columns) const {
    return column->unit == Unit::kText && column->key != "verdict" ? std::min(width, name_columns) : width;
  }
  [[nodiscard]] bool is_constant() const {
    return texts.size() > 2 && std::equal(texts.begin() + 2, texts.end(), texts.begin() + 1);
  }
};

bool says_nothing(const std::string& text) { return text.empty() || text == "-" || text == "ok"; }

class TextLayout {
 public:
  TextLayout(const Table& table, std::string_view kept_key) : rows_(table.rows.size()), kept_key_(kept_key) {
    for (const std::size_t index : shown_columns(table)) {
      const Column& column = table.columns[index];
      const bool has_units = std::ranges::any_of(
          table.rows, [&](const auto& row) { return as_number(row[index]) >= kLongTimeUs; });
      TextColumn& own = columns_.emplace_back(
          TextColumn{&column, {printable(has_units ? column.title : title_with_unit(column))}});
      for (const auto& row : table.rows)
        own.texts.push_back(printable((has_units ? text_with_unit : display_text)(row[index], column.unit)));
      own.measure();
    }
  }

  void fit(std::size_t most_columns) {
    most_columns_ = most_columns;
    if (fits(most_columns)) return;
    make_footnotes();
    if (!fits(most_columns)) move_sentences_below();
    leave_out_columns();
    std::size_t name_columns = most_columns;
    while (name_columns > 1 && !fits(name_columns)) --name_columns;
    for (TextColumn& column : columns_) column.width = column.width_with(name_columns);
  }

  [[nodiscard]] std::string text() const {
    std::string text;
    for (std::size_t line = 0; line <= rows_; ++line) {
      text += aligned(line);
      for (const TextColumn& sentences : below_) {
        if (line > 0 && !says_nothing(sentences.texts[line]))
          text += indented(sentences.texts[0] + ": " + sentences.texts[line]);
      }
    }
    if (!footnotes_.empty() || !left_out_.empty()) text += '\n';
    for (const std::string& footnote : footnotes_) text += paragraph_text(footnote, 4, most_columns_);
    if (left_out_.empty()) return text;
    return text + paragraph_text(fmt::format("No room for: {}. `--format csv` has every column.",
                                             joined(left_out_, ", ")),
                                 0, most_columns_);
  }

 private:
  [[nodiscard]] bool fits(std::size_t name_columns) const {
    std::size_t width = 0;
    for (const TextColumn& column : columns_) width += column.width_with(name_columns) + kGapColumns;
    return width <= *most_columns_ + kGapColumns;
  }

  void make_footnotes() {
    for (TextColumn& column : columns_) {
      if (column.column->key != "note" || column.width <= kTightNameColumns || columns_.size() == 1) continue;
      std::map<std::string, std::string> marks;
      for (auto text = column.texts.begin() + 1; text != column.texts.end(); ++text) {
        if (says_nothing(*text)) continue;
        const auto [mark, is_new] = marks.try_emplace(*text, fmt::format("[{}]", marks.size() + 1));
        if (is_new) footnotes_.push_back(mark->second + " " + *text);
        *text = mark->second;
      }
      column.measure();
      note_ = column.column;
    }
  }

  void move_sentences_below() {
    // The first column stays, so that each row has a line of its own.
    const auto sentences = std::stable_partition(columns_.begin() + 1, columns_.end(), [](const auto& each) {
      const std::string& key = each.column->key;
      return key != "status" &&
             (each.width <= kRoomyNameColumns || std::ranges::count(kSentenceKeys, key) == 0);
    });
    std::move(sentences, columns_.end(), std::back_inserter(below_));
    columns_.erase(sentences, columns_.end());
  }

  // From the right, for as long as the table is too wide. A figure never loses the note that qualifies it.
  void leave_out(std::size_t name_columns, const auto& may_go) {
    for (std::size_t index = columns_.size(); index-- > 0 && columns_.size() > 1 && !fits(name_columns);) {
      const TextColumn& column = columns_[index];
      if (column.column->key == kept_key_ || column.column == note_ || !may_go(column)) continue;
      left_out_.push_back(column.texts[0] + (column.is_constant() && column.width <= kRoomyNameColumns
                                                 ? " (all " + column.texts[1] + ")"
                                                 : ""));
      columns_.erase(columns_.begin() + static_cast<std::ptrdiff_t>(index));
    }
  }

  void leave_out_columns() {
    const auto leave_out_keys = [&](std::size_t name_columns, const auto& keys) {
      for (const std::string_view key : keys)
        leave_out(name_columns, [key](const TextColumn& each) { return each.column->key == key; });
    };
    leave_out(kRoomyNameColumns, [this](const TextColumn& each) {
      return &each != columns_.data() && each.column->unit == Unit::kText && each.is_constant() &&
             each.width <= kRoomyNameColumns;
    });
    leave_out_keys(kRoomyNameColumns, kLesserKeys);
    leave_out_keys((kRoomyNameColumns + kTightNameColumns) / 2, kMiddlingKeys);
    leave_out(kTightNameColumns, [](const TextColumn&) { return true; });
  }

  [[nodiscard]] std::string aligned(std::size_t line) const {
    std::string text;
    for (const TextColumn& column : columns_) {
      const std::string cell = elided(column.texts[line], column.width);
      const std::string padding(column.width - columns_of(cell), ' ');
      text += column.column->unit == Unit::kText ? cell + padding : padding + cell;
      text.append(kGapColumns, ' ');
    }
    return text.substr(0, text.find_last_not_of(' ') + 1) + "\n";
  }

  [[nodiscard]] std::string indented(const std::string& sentence) const {
    std::string text;
    for (const std::string& line : wrapped(sentence, *most_columns_ - 4)) text += "    " + line + "\n";
    return text;
  }

  std::size_t rows_;
  std::string_view kept_key_;
  std::optional<std::size_t> most_columns_;
  std::vector<TextColumn> columns_;
  std::vector<TextColumn> below_;
  const Column* note_ = nullptr;
  std::vector<std::string> footnotes_;
  std::vector<std::string> left_out_;
};

}  // namespace

std::optional<std::size_t> terminal_columns(int stream) {
  constexpr double kWidestTerminal = 100'000;
  const char* wish = std::getenv("COLUMNS");
  if (const auto columns = parse_number(wish != nullptr ? wish : ""); columns >= 1)
    return static_cast<std::size_t>(std::min(*columns, kWidestTerminal));
  winsize size{};
  if (ioctl(stream, TIOCGWINSZ, &size) != 0 || size.ws_col == 0) return std::nullopt;
  return size.ws_col;
}

std::string table_text(const Table& table, std::optional<std::size_t> most_columns,
                       std::string_view kept_key) {
  TextLayout layout(table, kept_key);
  if (most_columns) layout.fit(std::max(*most_columns, kNarrowestTerminal));
  return layout.text();
}

std::string paragraph_text(std::string_view text, std::size_t indent,
                           std::optional<std::size_t> most_columns) {
  const std::string whole = printable(text);
  if (!most_columns || columns_of(whole) <= *most_columns) return whole + "\n";
  std::string lines;
  for (const std::string& line : wrapped(whole, std::max(*most_columns, kNarrowestTerminal) - indent))
    lines += std::string(lines.empty() ? 0 : indent, ' ') + line + "\n";
  return lines;
}

}  // namespace fusescope
