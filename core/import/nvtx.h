#pragma once

#include "core/import/trace_event.h"
#include "core/model/trace.h"

// What NVTX ranges say of a step.
namespace fusescope {

// Gives the event its name. A range of emit_nvtx becomes an op, with its sequence number and its shapes.
void describe_nvtx_range(std::string_view text, TraceEvent& event);

// Adds the steps and phases that the names of the user's own ranges show.
void add_marks_of_nvtx_ranges(Trace& trace);

}  // namespace fusescope
