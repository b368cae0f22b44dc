#include "core/import/perf_table.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "core/import/axes_table.h"
#include "core/model/error.h"
#include "core/model/strings.h"
#include "core/ops/op_traits.h"

namespace fusescope {

// Parentheses also hold dtypes and the like, so only known units count.
std::optional<std::string> unit_in(std::string_view name) {
  if (!name.ends_with(')') || !contains(name, "(")) return std::nullopt;
  const std::string_view inner =
      name.substr(name.rfind('(') + 1, name.find(')', name.rfind('(')) - name.rfind('(') - 1);
  const std::string lower = lower_case(inner);
  const bool is_unit = is_one_of(lower, {"ns", "us", "ms", "s", "gbps", "kb", "mb", "gb", "%"}) ||
                       lower.ends_with("/s") || lower.ends_with("flops");
  return is_unit ? std::optional(std::string(inner)) : std::nullopt;
}

namespace {

bool is_blank_value(std::string_view text) {
  return is_one_of(lower_case(text), {"", "nan", "inf", "-inf", "none", "null", "n/a", "#n/a", "na", "-"});
}

// pandas may have written its index, and a narrow terminal an ellipsis for columns that it left out.
void drop_fillers(PerfTable& table, Imported& file) {
  for (std::size_t column = table.header.size(); column-- > 0;) {
    const std::string name = table.header[column];
    if (!name.empty() && name != "..." && !name.starts_with("Unnamed: ")) continue;
    file.add_damage(name == "..." ? 1 : 0,
                    "pandas left some columns out when it printed the table. Import the CSV file instead");
    table.header.erase(table.header.begin() + static_cast<std::ptrdiff_t>(column));
    for (CsvRow& row : table.rows) row.erase(row.begin() + static_cast<std::ptrdiff_t>(column));
  }
}

// Sizes are whole numbers or words, and measurements are not.
bool holds_sizes(const PerfTable& table, const NumberStyle& style, std::size_t column) {
  return !unit_in(table.header[column]) && std::ranges::all_of(table.rows, [&](const CsvRow& row) {
    const auto number = style.read(row[column]);
    return number ? *number == std::trunc(*number) : !is_blank_value(row[column]);
  });
}

std::size_t count_size_columns(const PerfTable& table, const NumberStyle& style) {
  std::size_t count = 1;
  while (count < table.header.size() && holds_sizes(table, style, count)) ++count;
  return count < table.header.size() ? count : 1;
}

// An axis may have fractions, so a table whose columns were moved cannot be told from one that has such an
// axis.
void doubt_first_column(const PerfTable& table, const NumberStyle& style, Imported& file) {
  if (holds_sizes(table, style, 0)) return;
  for (std::size_t column = 1; column < table.header.size(); ++column) {
    if (!holds_sizes(table, style, column)) continue;
    add_problem(
        file.run.problems,
        {"warning", "ambiguous input", 1,
         fmt::format("{}: Its first column, {}, was taken for the axis, but {} looks more like one. If "
                     "it is, move it to the front.",
                     file.name, table.header.front(), table.header[column])});
    return;
  }
}

std::optional<std::string> unit_of(const PerfTable& table, std::size_t first_series, Imported& file) {
  std::set<std::optional<std::string>> units;
  for (std::size_t column = first_series; column < table.header.size(); ++column)
    units.insert(unit_in(table.header[column]));
  const std::optional<std::string> named = units.size() == 1 ? *units.begin() : std::nullopt;
  const std::optional<std::string>& given = file.options.unit;
  if (named && given && named != given)
    file.add_remark("unit", "It names its own unit, " + *named + ", which is kept");
  if (!named && !given)
    file.add_remark(
        "unit",
        "It does not name one unit for its values, so none is shown. `fusescope import --unit` takes one");
  return named ? named : given;
}

}  // namespace

void add_perf_table(PerfTable table, Imported& file) {
  drop_fillers(table, file);
  if (table.header.size() < 2 || table.rows.empty()) return;
  NumberStyle style(table.delimiter, file.options.decimal);
  for (const CsvRow& row : table.rows) {
    for (const std::string& cell : row) style.observe(cell);
  }
  const auto lacks_size = [&](const CsvRow& row) { return !style.read(row.front()); };
  // A column of words is an axis too, but a word among numbers is damage.
  if (2 * std::ranges::count_if(table.rows, lacks_size) < std::ssize(table.rows)) {
    file.add_damage(static_cast<std::int64_t>(std::erase_if(table.rows, lacks_size)),
                    "Some rows have no number in the first column, and are left out");
  }
  doubt_first_column(table, style, file);
  const std::size_t sizes = count_size_columns(table, style);
  std::vector<AxesRow> rows;
  for (const CsvRow& cells : table.rows) {
    for (std::size_t column = sizes; column < cells.size(); ++column) {
      AxesRow& row = rows.emplace_back(AxesRow{{{"", table.header[column]}}});
      for (std::size_t axis = 0; axis < sizes; ++axis) {
        const auto number = style.read(cells[axis]);
        const auto whole = as_integer(number);
        row.axes.push_back(
            {table.header[axis], whole && whole == number ? std::to_string(*whole) : cells[axis], number});
      }
      row.point.value = style.read(cells[column]);
      if (!row.point.value)
        row.point.status = is_blank_value(cells[column])
                               ? "skipped: the table has no value"
                               : "'" + shortened(cells[column], 40) + "' is not a number";
    }
  }
  if (std::ranges::none_of(rows, [](const AxesRow& row) { return row.point.value.has_value(); })) return;
  file.add_format("perf_report table");
  if (sizes > 1)
    file.add_remark(
        "sizes",
        "The columns " +
            joined({table.header.begin(), table.header.begin() + static_cast<std::ptrdiff_t>(sizes)}, ", ") +
            " were taken for sizes, not for results");
  file.run.sweeps.push_back(
      sweep_of(table.title.empty() ? file.name : table.title, unit_of(table, sizes, file), rows));
}

}  // namespace fusescope
