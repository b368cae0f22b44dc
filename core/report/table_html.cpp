#include <fmt/core.h>

#include <algorithm>

#include "core/model/strings.h"
#include "core/report/markup.h"
#include "core/views/cells.h"
#include "core/views/wording.h"
#include "embedded/row_mustache.h"
#include "embedded/table_mustache.h"

namespace fusescope {
namespace {

constexpr std::size_t kLongTextCharacters = 48;

// The full names of ATen's kernels would make up a third of a report.
Data short_detail(const Table& table, std::size_t row, std::size_t index) {
  const std::optional<std::string> detail = cell_detail(table, row, index);
  return detail ? Data(shortened(*detail, room::kNameBytes)) : Data(false);
}

Data cell_class(const Table& table, std::size_t row, std::size_t index, const std::string& text) {
  if (needs_care(table, row, index)) return "care";
  return text.size() > kLongTextCharacters ? Data("long") : Data(false);
}

// A region's name leads to its section, or its id where the table has no names.
std::optional<std::size_t> linking_column(const Table& table) {
  const auto has = [&](std::string_view key) {
    return std::ranges::count(table.columns, key, &Column::key) > 0;
  };
  if (!has("region")) return std::nullopt;
  return table.column_index(has("region_name") ? "region_name" : has("name") ? "name" : "region");
}

Object cell_data(const Table& table, std::size_t row, std::size_t index, const std::string& region) {
  const Column& column = table.columns[index];
  const Cell& cell = table.rows[row][index];
  const std::string text = shortened(text_with_unit(cell, column.unit), room::kSentenceBytes);
  const auto number = as_number(cell);
  const auto share = bar_share(column, cell);
  return {{"html", sentence_html(text)},
          {"kind", cell_class(table, row, index, text)},
          {"value", number                       ? Data(fmt::format("{:.6g}", *number))
                    : column.unit != Unit::kText ? Data("")
                                                 : Data(false)},
          {"bar", share ? Data(fmt::format("{:.1f}", 100 * *share)) : Data(false)},
          {"detail", short_detail(table, row, index)},
          {"link", unless_empty(region)}};
}

}  // namespace

ItemsHtml table_html(const ReportPage& page, const Table& table, const TableOptions& options) {
  const std::vector<std::size_t> shown = shown_columns(table);
  List columns;
  for (const std::size_t index : shown) {
    const Column& column = table.columns[index];
    columns.emplace_back(Object{{"title", shortened(title_without_unit(column), room::kNameBytes)},
                                {"help", shortened(column.help, room::kSentenceBytes)},
                                {"number", column.unit != Unit::kText}});
  }
  const std::optional<std::size_t> linking = linking_column(table);
  const ItemsHtml rows = first_items(table.rows.size(), options.most_bytes, [&](std::size_t row) {
    const auto* region = linking ? std::get_if<std::string>(&table.at(row, "region")) : nullptr;
    const bool has_article = region != nullptr && page.articles.contains(*region);
    List cells;
    for (const std::size_t index : shown)
      cells.emplace_back(cell_data(table, row, index, index == linking && has_article ? *region : ""));
    Object data = options.row_data ? options.row_data(row) : Object{};
    data.emplace("cells", cells);
    return render(embedded::kRowMustache, data);
  });
  const std::size_t all = std::max(options.all_rows, table.rows.size());
  const std::string left_out =
      options.view.empty()
          ? left_out_html(rows.count, all, options.items)
          : left_out_html(rows.count, all, options.items,
                          fmt::format("`fusescope show RUN {}` prints them all.", options.view));
  return {render(embedded::kTableMustache,
                 {{"columns", columns}, {"rows", rows.html}, {"any", all > 0}, {"left_out", left_out}}),
          rows.count};
}

}  // namespace fusescope
