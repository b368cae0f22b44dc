#pragma once

#include "core/model/run.h"
#include "core/views/table.h"

// What changed from one run to another. docs/acting.md says how things are matched and judged.
namespace fusescope {

// Regressions come first, the costliest first.
[[nodiscard]] Table diff_table(const Run& base, const Run& next);

// Those rows that are firmly slower by more than `percent`, or that now fail.
[[nodiscard]] Table regressions(const Table& diff, double percent);

// Without what is the same, or cannot be told from the same.
[[nodiscard]] Table notable_rows(const Table& diff);

// As "2 slower, 1 faster, 40 same".
[[nodiscard]] std::string diff_counts(const Table& diff);

}  // namespace fusescope
