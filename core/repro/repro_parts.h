#pragma once

#include "core/model/json.h"
#include "core/regions/compare/comparison.h"

namespace fusescope {

// It needs only torch, and nvFuser if the region has a definition for it.
[[nodiscard]] std::string repro_script(const Comparison& comparison);

// The region as a function to rewrite and give to --provider. Empty if it has no ATen form.
[[nodiscard]] std::optional<std::string> kernel_script(const Region& region);

// Sets what the script wrote with --json against the run.
[[nodiscard]] std::string confirmation(const Comparison& comparison, const Json& replayed);

[[nodiscard]] std::string issue_text(const Run& run, const Comparison& comparison,
                                     const std::string& confirmation);

}  // namespace fusescope
