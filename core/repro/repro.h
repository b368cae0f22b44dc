#pragma once

#include "core/model/run.h"
#include "core/regions/record/options.h"
#include "core/system/output_file.h"

// A folder for a compiler's issue tracker. docs/acting.md lists what it holds.
namespace fusescope {

struct ReproOptions : WorkerOptions {
  Replacing replacing;
};

// Writes the folder, and runs its script in a fresh process, which executes the source that the region holds.
// Returns a sentence that says whether that confirmed it. Throws InputError if the folder is in the way.
std::string write_repro(const Run& run, const Region& region, const std::filesystem::path& folder,
                        const ReproOptions& options, const std::function<bool()>& wants_stop);

// Those in which the subject is firmly slower, or a compiler failed. Largest gap first.
[[nodiscard]] std::vector<const Region*> losing_regions(const Run& run);

}  // namespace fusescope
