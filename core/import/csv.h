#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace fusescope {

inline constexpr std::string_view kCsvDelimiters = ",;\t";

using CsvRow = std::vector<std::string>;

// Trimmed, and without the empty cells at the end.
[[nodiscard]] CsvRow csv_cells(std::string_view line, char delimiter);

// Reads the numbers of one table, which a spreadsheet may have saved with decimal commas or thousands marks.
class NumberStyle {
 public:
  NumberStyle(char delimiter, std::optional<char> given_decimal)
      : delimiter_(delimiter), given_(given_decimal) {}

  // Every number is to be observed before any is read.
  void observe(std::string_view text);
  // Empty for what is no number. Throws InputError for one such as 1,234 that nothing in the table explains.
  [[nodiscard]] std::optional<double> read(std::string_view text) const;

 private:
  char delimiter_;
  std::optional<char> given_;
  bool has_decimal_points_ = false;
  bool has_decimal_commas_ = false;
};

}  // namespace fusescope
