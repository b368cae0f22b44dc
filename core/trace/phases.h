#pragma once

#include <array>

#include "core/model/real_step.h"
#include "core/trace/steps.h"

namespace fusescope {

using PhaseTimes = std::array<double, kCountOf<Phase>>;

[[nodiscard]] inline double& time_of(PhaseTimes& times, Phase phase) {
  return times.at(static_cast<std::size_t>(phase));
}

// Which phase the host was in, throughout one step. docs/tracing.md states the rules.
class PhaseTimeline {
 public:
  struct Part {
    std::int64_t from_ns = 0;
    std::int64_t to_ns = 0;
    Phase phase = Phase::kOther;
  };

  PhaseTimeline(const Join& join, const StepSpan& step);

  [[nodiscard]] const std::vector<Part>& parts() const { return parts_; }
  [[nodiscard]] const Part& part_at(std::int64_t time_ns) const;
  [[nodiscard]] Phase at(std::int64_t time_ns) const { return part_at(time_ns).phase; }

 private:
  std::vector<Part> parts_;
};

}  // namespace fusescope
