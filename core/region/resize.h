#pragma once

#include "core/region/definition.h"

namespace fusescope {

// Gives every input axis of length `size` the length `new_size`, follows those axes through both programs,
// and rewrites the sizes that depend on them. Other scalars, such as a mean's divisor, stay as they are.
// The layouts of results are stale afterwards: only tracing the ATen program again can give them.
// Throws InputError with the reason if the region cannot have that size.
[[nodiscard]] RegionDefinition resize_definition(RegionDefinition definition, std::int64_t size,
                                                 std::int64_t new_size);

}  // namespace fusescope
