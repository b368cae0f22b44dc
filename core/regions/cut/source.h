#pragma once

#include <optional>
#include <string>

#include "core/model/run.h"

namespace fusescope {

struct RegionDefinition;

// The Python that the providers run, which is also what people are shown.
struct RegionSource {
  std::optional<std::string> aten;     // Defines region(...), given `torch` and `device`
  std::optional<std::string> nvfuser;  // Defines nvfuser_fusion(fd), given nvfuser_direct's names
};

// With `mark_parts`, each ATen op that does work stands between calls of begin_part() and end_part().
[[nodiscard]] RegionSource source_of(const RegionDefinition& definition, bool mark_parts = false);
[[nodiscard]] RegionSource source_of(const Region& region);

}  // namespace fusescope
