#pragma once

#include "core/diff/diff.h"
#include "core/views/table.h"

// A diff in tables and sentences.
namespace fusescope {

[[nodiscard]] Table diff_table(const std::vector<DiffRow>& rows);

// Without the parts that are the same, or cannot be told from the same.
[[nodiscard]] std::vector<DiffRow> notable_rows(std::vector<DiffRow> rows);

// A sentence for each whole step or total, and what explains most of a change.
[[nodiscard]] std::vector<std::string> diff_lead(const std::vector<DiffRow>& rows);

// As "2 slower, 1 faster, 40 same".
[[nodiscard]] std::string diff_counts(const std::vector<DiffRow>& rows);

// Lines that say why the gate fails, or that it has tested little. Empty if there is nothing to say.
[[nodiscard]] std::string gate_text(const Gate& gate, double percent);

}  // namespace fusescope
