#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "core/model/measurement.h"

namespace fusescope {

// One series at one size. A measured point has samples. An imported one has only what its file gave.
struct SweepPoint {
  std::string series;
  std::optional<std::string> cache;  // "cold" or "warm"
  double x = 0;
  Status status;
  std::optional<std::int64_t> bytes;
  std::vector<double> samples_ns;
  std::optional<std::int64_t> kernels;  // Launches per call
  std::vector<std::string> schedulers;  // Of the provider's segments, in order
  std::optional<std::string> note;      // Why the figure needs care
  std::optional<double> value;          // These three are in Sweep::unit.
  std::optional<double> low;
  std::optional<double> high;
};

struct Sweep {
  std::string name;  // Unique in its run
  std::string x_name;
  std::optional<std::string> device;
  std::optional<std::string> region;  // The one that was resized
  std::optional<std::string> unit;    // Of imported values, if it is known
  std::vector<SweepPoint> points;
};

}  // namespace fusescope
