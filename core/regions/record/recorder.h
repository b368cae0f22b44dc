#pragma once

#include "core/regions/record/options.h"

namespace fusescope {

// Captures the command, measures its regions and writes the run. The file appears when capture has
// succeeded, and each region is committed as it is measured.
// Returns its path, which is not `options.output` if an interrupted capture had to spare a run of that name.
// Throws InputError for bad options, and MeasureError if the command fails or nothing can be measured.
std::filesystem::path record(const RecordOptions& options, const RecordObserver& observer);

}  // namespace fusescope
