#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "core/model/measurement.h"

namespace fusescope {

// All entries into one named piece of host work under one parent.
struct HostScope {
  std::string name;
  std::optional<std::int64_t> parent;  // A position in HostProfile::scopes, before this one
  bool parallel = false;               // It ran on other threads, so its time is no part of its parent's.
  std::int64_t count = 0;
  double total_ns = 0;
};

// The host's time for one kind of call.
struct HostProfile {
  std::string name;  // Unique in its run
  std::optional<std::string> region;
  std::string provider;
  std::optional<std::string> mode;  // "compile", "steady" or "dynamic"
  Status status;
  std::optional<std::string> note;
  std::vector<double> samples_ns;  // Whole calls, with tracing off
  std::vector<HostScope> scopes;   // Of one traced call
};

}  // namespace fusescope
