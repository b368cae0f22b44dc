#pragma once

#include "core/findings/finding.h"

namespace fusescope {

struct SummaryLine {
  std::string topic;
  std::string text;
  std::optional<double> worth_us;
};

using SummaryLines = std::vector<SummaryLine>;

// Whether an imported trace counts as one step for want of marks.
[[nodiscard]] bool lacks_step_marks(const Run& run, const RealStep& step);
[[nodiscard]] double idle_percent(const RealStep& step);
// Empty if one of that step's findings is large, or nothing is known of its ops.
[[nodiscard]] std::optional<std::string> nothing_large_text(const RealStep& step,
                                                            const std::vector<Finding>& findings);

// Of each real step: its time, its top findings, where its time goes, and its distance from the roofline.
[[nodiscard]] SummaryLines real_step_summary(const Run& run);

}  // namespace fusescope
