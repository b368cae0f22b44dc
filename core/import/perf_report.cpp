#include <algorithm>
#include <utility>

#include "core/import/perf_table.h"
#include "core/model/strings.h"

// Finds the tables of Triton's perf_report in a text: as pandas prints them, or as one CSV table.
namespace fusescope {
namespace {

using Words = std::vector<std::string_view>;

constexpr std::size_t kMostCsvBytes = std::size_t{8} << 20U;

bool looks_numeric(std::string_view text) {
  return std::ranges::any_of(text, is_digit) && std::ranges::all_of(text, [](char c) {
           return static_cast<unsigned char>(c) >= 0x80 ||
                  std::string_view("0123456789.,+-eE' ").find(c) != std::string_view::npos;
         });
}

// Names may hold single spaces. pandas ends each above the end of its column's values.
CsvRow printed_header(std::string_view header, std::string_view row) {
  const Words values = split_words(row);
  CsvRow names;
  std::size_t start = 0;
  for (std::size_t index = 1; index < values.size(); ++index) {
    const std::size_t end = values[index].data() + values[index].size() - row.data();
    if (end > header.size() || header[end - 1] == ' ' || (end < header.size() && header[end] != ' ')) break;
    names.emplace_back(trimmed(header.substr(start, end - start)));
    start = end;
  }
  if (names.size() + 1 == values.size() && trimmed(header.substr(start)).size() <= 1) return names;
  // A paste may have lost the alignment.
  names.clear();
  for (std::string_view rest = trimmed(header); !rest.empty() && rest != "\\";
       rest = trimmed(rest.substr(names.back().size()))) {
    names.emplace_back(rest.substr(0, std::min(rest.find("  "), rest.find('\t'))));
  }
  return names.size() + 1 == values.size() ? names : CsvRow{};
}

// How many digits follow the last mark.
std::size_t decimals_of(const std::string& cell) {
  return cell.size() - std::min(cell.find_last_of(".,"), cell.size());
}

// Where the numbers above have one precision, a last one with fewer digits was cut short.
bool ends_cut(const std::vector<CsvRow>& rows) {
  const auto decimals = [](const CsvRow& row) { return decimals_of(row.back()); };
  const auto is_usual = [&](const CsvRow& row) { return decimals(row) == decimals(rows.front()); };
  return rows.size() > 2 && std::all_of(rows.begin(), rows.end() - 1, is_usual) &&
         decimals(rows.back()) < decimals(rows.front());
}

// Source code and prose have commas and numbers too.
bool is_plausible(const PerfTable& table, std::int64_t damaged_rows) {
  std::size_t numbers = 0;
  std::size_t words = 0;
  for (const CsvRow& row : table.rows) {
    for (const std::string& cell : row) {
      if (contains_any(cell, {"=", "("})) return false;
      if (!cell.empty()) ++(looks_numeric(cell) ? numbers : words);
    }
  }
  return numbers >= words && damaged_rows <= std::ssize(table.rows);
}

// Takes a row of units under the header into its names. False for any other row.
bool add_units(const CsvRow& cells, CsvRow& header) {
  const auto is_unit = [](const std::string& cell) { return unit_in("(" + cell + ")").has_value(); };
  const auto fits = [&](const std::string& cell) { return cell.empty() || cell == "-" || is_unit(cell); };
  if (cells.size() != header.size() || !std::all_of(cells.begin() + 1, cells.end(), fits)) return false;
  for (std::size_t column = 1; column < cells.size(); ++column) {
    if (is_unit(cells[column]) && !unit_in(header[column])) header[column] += " (" + cells[column] + ")";
  }
  return true;
}

class PerfReportReader final : public LineReader {
 public:
  explicit PerfReportReader(Imported& file) : file_(file) {}

  void read(std::string_view line, bool is_whole) override {
    if (trimmed(line).empty()) return;
    ends_whole_ = is_whole;
    if ((csv_bytes_ += line.size()) <= kMostCsvBytes) lines_.emplace_back(line);
    if (read_printed(line)) return;
    title_ = std::exchange(previous_, line);
  }

  void finish() override {
    if (!tables_.empty() && !ends_whole_ && ends_in_row_ && ends_cut(tables_.back().rows)) {
      tables_.back().rows.pop_back();
      ++damaged_;
    }
    for (PerfTable& table : tables_) add_perf_table(std::move(table), file_);
    if (file_.formats.empty() && csv_bytes_ <= kMostCsvBytes) read_csv();
    file_.add_damage(damaged_, "Some rows of the table are incomplete, and are left out");
  }

 private:
  // Rows start with their index, from 0. Other output may come between them.
  bool read_printed(std::string_view line) {
    const Words words = split_words(line);
    ends_in_row_ = false;
    if (words.size() > 1 && words.front() == "0" && (parse_number(words.back()) || words.back() == "NaN"))
      begin_printed(line);
    if (columns_ == 0) return false;
    PerfTable& table = tables_.back();
    if (words.front() == ".." || words.front() == "...")
      file_.add_damage(1, "pandas left some rows out when it printed the table. Import the CSV file instead");
    if (parse_number(words.front()) < next_index_ || !std::ranges::all_of(words.front(), is_digit))
      return false;
    if (words.size() != columns_ + 1) {
      damaged_ += parse_number(words.front()) == next_index_ ? 1 : 0;
      return false;
    }
    next_index_ = *parse_number(words.front()) + 1;
    if (next_row_ == table.rows.size()) table.rows.emplace_back();
    CsvRow& row = table.rows[next_row_++];
    row.resize(table.header.size() - columns_);
    row.insert(row.end(), words.begin() + 1, words.end());
    previous_.clear();
    return ends_in_row_ = true;
  }

  // A table too wide for the terminal goes on in further blocks, each announced by a backslash.
  void begin_printed(std::string_view first_row) {
    const CsvRow names = printed_header(previous_, first_row);
    const bool has_title = trimmed(title_).ends_with(':');
    if (names.empty() || std::ranges::any_of(names, looks_numeric) ||
        !(goes_on_ || has_title || previous_.starts_with(' ')))
      return;
    if (!goes_on_)
      tables_.push_back(
          {has_title ? std::string(trimmed(title_).substr(0, trimmed(title_).size() - 1)) : ""});
    PerfTable& table = tables_.back();
    table.header.insert(table.header.end(), names.begin(), names.end());
    for (CsvRow& row : table.rows) row.resize(table.header.size());
    goes_on_ = trimmed(previous_).ends_with('\\');
    columns_ = names.size();
    next_index_ = 0;
    next_row_ = 0;
  }

  // The delimiter is the one that gives the most numbers under a header.
  void read_csv() {
    PerfTable best;
    std::int64_t best_damage = 0;
    for (const char delimiter : {';', '\t', ','}) {
      std::int64_t damage = 0;
      PerfTable table = csv_table(delimiter, damage);
      if (!is_plausible(table, damage) ||
          table.rows.size() * table.header.size() <= best.rows.size() * best.header.size())
        continue;
      best = std::move(table);
      best_damage = damage;
    }
    damaged_ = best_damage;
    add_perf_table(std::move(best), file_);
  }

  PerfTable csv_table(char delimiter, std::int64_t& damage) const {
    PerfTable table{.delimiter = delimiter};
    for (const std::string& line : lines_) {
      CsvRow cells = csv_cells(line, delimiter);
      const auto first = std::ranges::find_if_not(cells, &std::string::empty);
      if (first == cells.end() || cells == table.header) continue;
      const bool is_data = std::ranges::any_of(cells, looks_numeric) &&
                           (looks_numeric(*first) || cells.size() == table.header.size());
      if (!is_data) {
        if (table.rows.empty() && add_units(cells, table.header)) continue;
        if (table.rows.empty() && cells.size() > 1 && std::ranges::none_of(cells, looks_numeric))
          table.header = std::move(cells);
        continue;
      }
      if (table.header.empty()) continue;
      const bool is_last = &line == &lines_.back() && !ends_whole_;
      const bool has_all_cells =
          static_cast<std::size_t>(std::ranges::count(line, delimiter)) + 1 >= table.header.size();
      if (cells.size() > table.header.size() || !has_all_cells) {
        ++damage;
        continue;
      }
      cells.resize(table.header.size());
      table.rows.push_back(std::move(cells));
      if (is_last && ends_cut(table.rows)) {
        table.rows.pop_back();
        ++damage;
      }
    }
    return table;
  }

  Imported& file_;
  std::vector<std::string> lines_;
  std::size_t csv_bytes_ = 0;
  std::vector<PerfTable> tables_;
  std::string title_;
  std::string previous_;
  std::size_t columns_ = 0;  // Of the block that is being read
  double next_index_ = 0;
  std::size_t next_row_ = 0;
  std::int64_t damaged_ = 0;
  bool goes_on_ = false;
  bool ends_whole_ = true;
  bool ends_in_row_ = false;
};

}  // namespace

std::unique_ptr<LineReader> make_perf_report_reader(Imported& file) {
  return std::make_unique<PerfReportReader>(file);
}

}  // namespace fusescope
