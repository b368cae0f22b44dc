#pragma once

#include "core/model/json.h"

namespace fusescope {

// In the JSON of a region's definition, replaces the exact values of each integer or boolean input by what
// timing needs of them: their range, their order and how often they repeat. Token ids are the training text,
// and bytes are pixels or weights. docs/regions.md describes the result.
void summarize_contents(Json& definition);

}  // namespace fusescope
