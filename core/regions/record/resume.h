#pragma once

#include "core/model/run.h"
#include "core/regions/record/options.h"

// What a run keeps so that a later `record --resume` can complete it.
namespace fusescope {

[[nodiscard]] std::vector<Fact> option_facts(const RecordOptions& options);
// Written when the timing of the whole step begins, and again when it has come to its end.
[[nodiscard]] Fact whole_step_fact(bool has_ended);
// Written only if capture was interrupted, and again when a later one has completed it.
[[nodiscard]] Fact capture_fact(bool has_ended);

// `asked`, with what the earlier recording was asked for where it is silent. Throws InputError if the run is
// not a recording, or is one of another command.
[[nodiscard]] RecordOptions resumed_options(RecordOptions asked, const Run& earlier);

[[nodiscard]] bool was_capture_stopped(const Run& earlier);
[[nodiscard]] bool lacks_whole_step(const Run& earlier);

// Those of `providers` that have no times for the region.
[[nodiscard]] std::vector<std::string> untimed_providers(const Run& earlier, const Region& region,
                                                         std::vector<std::string> providers);

// Takes out of `addition` what the run says already, and notes each provider that is timed apart from its
// rivals. Throws InputError if it comes from other hardware or compilers.
void fit_to_earlier(const Run& earlier, Run& addition);

}  // namespace fusescope
