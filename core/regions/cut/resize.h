#pragma once

#include "core/regions/cut/definition.h"

namespace fusescope {

// Gives every input axis of length `size` the length `new_size`, follows those axes through both programs,
// and rewrites the sizes that depend on them. Other scalars, such as a mean's divisor, stay as they are.
// The layouts of results are stale afterwards: only tracing the ATen program again can give them.
// Throws InputError with the reason if the region cannot have that size.
[[nodiscard]] RegionDefinition resize_definition(RegionDefinition definition, std::int64_t size,
                                                 std::int64_t new_size);

// An axis of a region's inputs that a sweep could vary.
struct Dimension {
  std::string input;
  std::size_t axis = 0;
  std::int64_t length = 0;
  std::string text;                     // As "axis 1 of float32[8, 64]"
  std::optional<std::string> obstacle;  // Why it cannot vary
};

// The axes of the largest input, then the other lengths that inputs have.
[[nodiscard]] std::vector<Dimension> dimensions_of(const RegionDefinition& definition);

// `number` is a position in the list or, past its end, a length. Throws InputError, with the list, if there
// is no such dimension or it cannot vary.
[[nodiscard]] const Dimension& choose_dimension(const std::vector<Dimension>& dimensions,
                                                std::int64_t number);
[[nodiscard]] std::string dimensions_text(const std::vector<Dimension>& dimensions);

// As the first, but if the dimension's input has other axes of that length, only what the ops tie to this one
// changes.
[[nodiscard]] RegionDefinition resize_definition(RegionDefinition definition, const Dimension& dimension,
                                                 std::int64_t new_size);

}  // namespace fusescope
