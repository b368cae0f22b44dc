#include <fmt/core.h>

#include "core/model/quantity_text.h"
#include "core/model/strings.h"
#include "core/tune/plan.h"

namespace fusescope {
std::string plan_text(const Plan& plan) {
  std::string text;
  for (const auto& [which, choice] : plan.switches) {
    if (!choice.reason.empty())
      text += fmt::format("Switch {}: {}; {}.\n", name_of(which), choice.use, choice.reason);
  }
  for (const auto& [kind, choices] : {std::pair{"Graph", &plan.graphs}, {"Region", &plan.regions}}) {
    for (const auto& [id, choice] : *choices) {
      if (choice.use != choice.fallback)
        text += fmt::format("{} {} ({}): {}; {}.\n", kind, id, choice.what, choice.use, choice.reason);
    }
  }
  if (plan.predicted_gain_us <= 0)
    return text + "Nothing that can be changed is firmly faster, so the plan predicts no gain.\n";
  const std::string step =
      plan.incumbent_step_us
          ? fmt::format(", of {} under {}", time_text(*plan.incumbent_step_us), plan.incumbent)
          : "";
  return text + fmt::format("Predicted gain: {} per step{}.\n", time_text(plan.predicted_gain_us), step);
}

}  // namespace fusescope
