#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <variant>
#include <vector>

namespace fusescope {

// A blob comes back as hexadecimal text.
using QueryValue = std::variant<std::monostate, std::int64_t, double, std::string>;

struct QueryResult {
  std::vector<std::string> columns;  // Distinct: a repeated name gets ":2", ":3" and so on.
  std::vector<std::vector<QueryValue>> rows;
};

// A join without its condition must not take the machine's memory.
inline constexpr std::size_t kMostQueryBytes = 500'000'000;

// Runs one statement that only reads. A run in an older format has the present tables, and stays as it is.
// Throws InputError for any other statement, and for a result of more than `most_bytes`.
[[nodiscard]] QueryResult query_run(const std::filesystem::path& path, const std::string& sql,
                                    std::size_t most_bytes = kMostQueryBytes);

}  // namespace fusescope
