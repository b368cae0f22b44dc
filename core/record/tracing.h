#pragma once

#include "core/record/options.h"

namespace fusescope {

// Runs the command with its own compilers, and writes the run of its real step. `options.steps` is the most
// that it may take. Throws InputError for bad options, and MeasureError if no step was seen.
void trace_script(RecordOptions options, const RecordObserver& observer);

}  // namespace fusescope
