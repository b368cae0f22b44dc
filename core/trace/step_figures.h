#pragma once

#include "core/model/run.h"
#include "core/ops/work_kind.h"

namespace fusescope {

struct KindFigures {
  WorkKind kind = WorkKind::kOther;
  double device_us = 0;
  std::int64_t launches = 0;
};

// A step under one provider, or all that an imported file has for one device.
struct StepFigures {
  const KernelProfile* profile = nullptr;
  std::string title;
  std::optional<double> step_us;   // The median
  std::optional<double> whole_us;  // What the kinds should add up to
  double sum_us = 0;
  std::vector<KindFigures> kinds;  // Those that occur, in the enum's order

  [[nodiscard]] double kind_us(WorkKind kind) const;
};

[[nodiscard]] std::vector<StepFigures> step_figures(const Run& run);

}  // namespace fusescope
