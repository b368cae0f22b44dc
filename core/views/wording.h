#pragma once

#include <string>

#include "core/findings/finding.h"
#include "core/regions/compare/comparison.h"
#include "core/views/table.h"

// What the app and the report call things.
namespace fusescope {

// "LlamaAttention: rotary, backward (38aae5c88353)"
[[nodiscard]] std::string region_title(const Region& region);

// Puts the region's name before a title that has only its id.
[[nodiscard]] std::string after_region_name(const Run& run, const std::optional<std::string>& id,
                                            const std::string& title);

// "nvfuser 3.3x slower than inductor"
[[nodiscard]] std::string verdict_text(const Comparison& comparison, const Verdict& verdict);

// "15.2 ms (51%)", or "no price"
[[nodiscard]] std::string price_text(const Finding& finding);

// "train.py:12  loss.item()", with the code where it is known
[[nodiscard]] std::string line_text(const SourceLine& line);

// With quotation marks in the place of the backticks that set off code in a terminal.
[[nodiscard]] std::string quoted_code(std::string_view sentence);

// Where there is room for a unit in each cell, a time chooses its own. Elsewhere the title has it.
[[nodiscard]] std::string text_with_unit(const Cell& cell, Unit unit);
[[nodiscard]] std::string title_with_unit(const Column& column);

}  // namespace fusescope
