#include "core/import/perf_table.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <span>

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
bool doubt_first_column(const PerfTable& table, const NumberStyle& style, Imported& file) {
  if (holds_sizes(table, style, 0)) return false;
  for (std::size_t column = 1; column < table.header.size(); ++column) {
    if (!holds_sizes(table, style, column)) continue;
    file.add_warning(
        "ambiguous input",
        fmt::format("Its first column, {}, was taken for the axis, but {} looks more like one. If "
                    "it is, say so with `fusescope import --axes`",
                    table.header.front(), table.header[column]));
    return true;
  }
  return false;
}

// Moves the columns that the user has named to the front, and returns their number.
std::size_t take_named_axes(PerfTable& table, const std::vector<std::string>& names) {
  std::ptrdiff_t count = 0;
  for (const std::string& name : names) {
    const std::ptrdiff_t column =
        std::find(table.header.begin() + count, table.header.end(), name) - table.header.begin();
    if (column == std::ssize(table.header)) {
      throw InputError(fmt::format("--axes names the column '{}', but its table has {}", name,
                                   shortened(joined(table.header, ", "), 300)));
    }
    const auto move = [&](CsvRow& row) {
      std::rotate(row.begin() + count, row.begin() + column, row.begin() + column + 1);
    };
    move(table.header);
    std::ranges::for_each(table.rows, move);
    ++count;
  }
  if (count == std::ssize(table.header))
    throw InputError("--axes names all of its columns, and so leaves no result");
  return count;
}

// Results can be whole numbers too. Words are none, nor is a copy of the first column, as with M = N = K.
void say_which_are_sizes(const PerfTable& table, const NumberStyle& style, std::size_t sizes,
                         Imported& file) {
  if (sizes < 2) return;
  bool is_doubtful = false;
  for (std::size_t column = 1; column < sizes; ++column) {
    is_doubtful |= std::ranges::any_of(
        table.rows, [&](const CsvRow& row) { return style.read(row[column]) && row[column] != row.front(); });
  }
  const std::string names =
      joined({table.header.begin(), table.header.begin() + static_cast<std::ptrdiff_t>(sizes)}, ", ");
  add_problem(
      file.run.problems,
      {is_doubtful ? Severity::kWarning : Severity::kInfo, "sizes", 1,
       fmt::format("{}: The columns {} were taken for sizes, not for results. `fusescope import --axes "
                   "NAME,...` says which are.",
                   file.name, names)});
}

struct Scale {
  std::string quantity;
  double factor = 1;
};

Scale scale_of_unit(const std::optional<std::string>& unit) {
  static const std::map<std::string, Scale> kScales{
      {"ns", {"time", 1}},          {"us", {"time", 1e3}},        {"ms", {"time", 1e6}},
      {"s", {"time", 1e9}},         {"kB", {"bytes", 1}},         {"KB", {"bytes", 1}},
      {"MB", {"bytes", 1e3}},       {"GB", {"bytes", 1e6}},       {"MB/s", {"bandwidth", 1}},
      {"GB/s", {"bandwidth", 1e3}}, {"GBps", {"bandwidth", 1e3}}, {"TB/s", {"bandwidth", 1e6}},
      {"GFLOPS", {"flops", 1}},     {"GFLOP/s", {"flops", 1}},    {"TFLOPS", {"flops", 1e3}},
      {"TFLOP/s", {"flops", 1e3}}};
  const auto known = kScales.find(unit.value_or(""));
  return known == kScales.end() ? Scale{unit.value_or("")} : known->second;
}

// Columns of one quantity, in the unit of the first. Others cannot be compared with them.
struct SeriesGroup {
  std::optional<std::string> unit;
  std::vector<std::pair<std::size_t, double>> factors;  // By column
};

std::vector<SeriesGroup> groups_by_unit(PerfTable& table, std::size_t first_series, Imported& file) {
  std::vector<SeriesGroup> groups;
  const std::optional<std::string>& given = file.options.unit;
  for (std::size_t column = first_series; column < table.header.size(); ++column) {
    std::string& name = table.header[column];
    const std::optional<std::string> named = unit_in(name);
    const std::optional<std::string> unit = named ? named : given;
    if (named && given && named != given)
      file.add_remark("unit", "It names its own unit, " + *named + ", which is kept");
    if (!unit)
      file.add_remark(
          "unit",
          "It does not name one unit for its values, so none is shown. `fusescope import --unit` takes one");
    auto group = std::ranges::find(groups, scale_of_unit(unit).quantity,
                                   [](const SeriesGroup& own) { return scale_of_unit(own.unit).quantity; });
    if (group == groups.end()) group = groups.insert(group, {unit});
    group->factors.emplace_back(column, scale_of_unit(unit).factor / scale_of_unit(group->unit).factor);
    if (unit == group->unit) continue;
    file.add_remark("unit", fmt::format("The values of {} are converted to {}", name, *group->unit));
    if (named) name.replace(name.rfind('(') + 1, named->size(), *group->unit);
  }
  return groups;
}

std::vector<AxesRow> rows_of_group(const PerfTable& table, const NumberStyle& style, std::size_t sizes,
                                   const SeriesGroup& group) {
  std::vector<AxesRow> rows;
  for (const CsvRow& cells : table.rows) {
    for (const auto& [column, factor] : group.factors) {
      AxesRow& row = rows.emplace_back(AxesRow{{{"", table.header[column]}}});
      for (std::size_t axis = 0; axis < sizes; ++axis) {
        const auto number = style.read(cells[axis]);
        const auto whole = as_integer(number);
        row.axes.push_back(
            {table.header[axis], whole && whole == number ? std::to_string(*whole) : cells[axis], number});
      }
      if (const auto value = style.read(cells[column])) {
        row.point.value = *value * factor;
      } else {
        row.point.status = is_blank_value(cells[column])
                               ? Status::skipped("the table has no value")
                               : Status::failed("'" + shortened(cells[column], 40) + "' is not a number");
      }
    }
  }
  return rows;
}

}  // namespace

void add_perf_table(PerfTable table, Imported& file) {
  drop_fillers(table, file);
  if (table.header.size() < 2 || table.rows.empty()) return;
  const std::size_t named_axes = take_named_axes(table, file.options.axes);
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
  const std::size_t sizes = named_axes > 0 ? named_axes : count_size_columns(table, style);
  const auto has_result = [&](const CsvRow& row) {
    return std::ranges::any_of(std::span(row).subspan(sizes),
                               [&](const std::string& cell) { return !!style.read(cell); });
  };
  if (std::ranges::none_of(table.rows, has_result)) return;
  file.add_format("perf_report table");
  if (named_axes == 0 && !doubt_first_column(table, style, file))
    say_which_are_sizes(table, style, sizes, file);
  const std::vector<SeriesGroup> groups = groups_by_unit(table, sizes, file);
  for (const SeriesGroup& group : groups) {
    const std::string name = (table.title.empty() ? file.name : table.title) +
                             (groups.size() > 1 ? ", " + group.unit.value_or("no unit") : "");
    file.run.sweeps.push_back(sweep_of(name, group.unit, rows_of_group(table, style, sizes, group)));
  }
}

}  // namespace fusescope
