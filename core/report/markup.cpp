#include "core/report/markup.h"

#include <fmt/core.h>

#include "core/model/error.h"
#include "core/model/strings.h"
#include "core/report/sweep_files.h"
#include "core/views/cells.h"
#include "embedded/drawing_mustache.h"
#include "embedded/table_mustache.h"

namespace fusescope {
namespace {

constexpr std::size_t kLongTextCharacters = 40;

// The full names of ATen's kernels would make up a third of a report.
std::optional<std::string> short_detail(const Table& table, std::size_t row, std::size_t index) {
  constexpr std::size_t kLongestDetailBytes = 300;
  const std::optional<std::string> detail = cell_detail(table, row, index);
  return detail ? std::optional(shortened(*detail, kLongestDetailBytes)) : std::nullopt;
}

std::optional<std::string> cell_class(const Table& table, std::size_t row, std::size_t index) {
  if (needs_care(table, row, index)) return "n care";
  if (table.columns[index].unit != Unit::kText) return "n";
  if (display_text(table.rows[row][index], Unit::kText).size() > kLongTextCharacters) return "long";
  return std::nullopt;
}

Object cell_data(const Table& table, std::size_t row, std::size_t index) {
  const Column& column = table.columns[index];
  const Cell& cell = table.rows[row][index];
  const std::string text = display_text(cell, column.unit);
  const auto number = as_number(cell);
  const auto share = bar_share(column, cell);
  return {{"text", text},
          {"kind", optional_data(cell_class(table, row, index))},
          {"value", !is_known(cell) ? Data("")
                    : number        ? Data(fmt::format("{}", *number))
                                    : Data(false)},
          {"bar", share ? Data(fmt::format("{:.1f}", 100 * *share)) : Data(false)},
          {"detail", optional_data(short_detail(table, row, index))},
          {"link", column.key == "region" && is_known(cell)}};
}

}  // namespace

std::string render(const char* text, const Object& data) {
  kainjow::mustache::mustache page{text};
  std::string html = page.render(Data(data));
  if (!page.is_valid()) throw Error("A template of the report is broken: " + page.error_message());
  return html;
}

Data optional_data(const std::optional<std::string>& text) { return text ? Data(*text) : Data(false); }

std::string drawing_html(const Drawing& drawing, const std::string& name) {
  if (drawing.height == 0) return "";
  return render(embedded::kDrawingMustache, {{"stem", file_stem(name)}, {"svg", drawing_svg(drawing)}});
}

std::string table_html(const Table& table) {
  const std::vector<std::size_t> shown = shown_columns(table);
  List columns;
  for (const std::size_t index : shown) {
    const Column& column = table.columns[index];
    columns.emplace_back(
        Object{{"title", column.title}, {"help", column.help}, {"number", column.unit != Unit::kText}});
  }
  List rows;
  for (std::size_t row = 0; row < table.rows.size(); ++row) {
    List cells;
    for (const std::size_t index : shown) cells.emplace_back(cell_data(table, row, index));
    rows.emplace_back(Object{{"cells", cells}});
  }
  return render(embedded::kTableMustache, {{"columns", columns}, {"rows", rows}, {"any", !rows.empty()}});
}

}  // namespace fusescope
