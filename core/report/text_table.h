#pragma once

#include <unistd.h>

#include <optional>
#include <string>
#include <string_view>

#include "core/views/table.h"

namespace fusescope {

// COLUMNS if it is set, or else the width of the terminal behind that stream. A pipe or a file has none.
[[nodiscard]] std::optional<std::size_t> terminal_columns(int stream = STDOUT_FILENO);

// The primary columns, aligned. Columns without any value are left out.
//
// To fit `most_columns`, sentences move below their row, notes become footnotes, long names lose their
// middle, and lesser columns go, but never `kept_key`. A last line names those that went.
[[nodiscard]] std::string table_text(const Table& table,
                                     std::optional<std::size_t> most_columns = terminal_columns(),
                                     std::string_view kept_key = "");

// One printable paragraph, wrapped to fit. Lines after the first start with `indent` blanks.
[[nodiscard]] std::string paragraph_text(std::string_view text, std::size_t indent = 0,
                                         std::optional<std::size_t> most_columns = terminal_columns());

}  // namespace fusescope
