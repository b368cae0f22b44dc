#pragma once

#include "core/model/run.h"

namespace fusescope {

struct SummaryLine {
  std::string topic;
  std::string text;
  std::optional<double> worth_us;
};

using SummaryLines = std::vector<SummaryLine>;

// Of each real step: its time, its top findings, where its time goes, and its distance from the roofline.
[[nodiscard]] SummaryLines real_step_summary(const Run& run);

}  // namespace fusescope
