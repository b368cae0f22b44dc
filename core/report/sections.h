#pragma once

#include <string>

#include "core/model/run.h"

// The parts of the report that only some runs have.
namespace fusescope {

struct Section {
  std::string id;
  std::string title;
  std::string html;  // Empty if the run has nothing for it
  std::string style;
  std::string script;
};

[[nodiscard]] Section segments_section(const Run& run);
[[nodiscard]] Section sweeps_section(const Run& run);
[[nodiscard]] Section host_section(const Run& run);

}  // namespace fusescope
