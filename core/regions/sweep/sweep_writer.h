#pragma once

#include "core/store/writer.h"

namespace fusescope {

// Turns what workers report into the points of one sweep. Each job is named by its size.
class SweepWriter {
 public:
  SweepWriter(RunWriter& writer, Sweep sweep, std::vector<std::string> caches)
      : writer_(writer), sweep_(std::move(sweep)), caches_(std::move(caches)) {}

  // The bytes of a size are those of the region that has its name.
  void add(const Run& results);
  void add_failure(std::int64_t size, const std::vector<std::string>& providers, const Status& status);
  // Throws MeasureError, with a reason, if there are points and none has times.
  void check_any_measured() const;

 private:
  RunWriter& writer_;
  Sweep sweep_;
  std::vector<std::string> caches_;
  bool any_ok_ = false;
  std::optional<std::string> failure_;
};

}  // namespace fusescope
