#include <fmt/core.h>

#include <algorithm>

#include "core/analysis/step_figures.h"
#include "core/plan/plan.h"
#include "core/report/text.h"
#include "core/stats/verdict.h"
#include "core/views/table_builder.h"

namespace fusescope {
namespace {

// What the plan is against another provider: "12.0% faster than inductor".
std::string against(const StepFigures& planned, const StepFigures& other) {
  const std::string_view word = judge(planned.profile->steps_ns, other.profile->steps_ns, 0)->word;
  if (word != "faster" && word != "slower") return "not firmly different from " + other.title;
  return fmt::format("{:.1f}% {} than {}", 100 * std::abs(1 - *planned.step_us / *other.step_us), word,
                     other.title);
}

std::string steps_table(const std::vector<StepFigures>& steps) {
  const auto bound = [](double Interval::*end) {
    return [end](const StepFigures& step) {
      const auto interval = median_interval(step.profile->steps_ns);
      return interval ? std::optional(*interval.*end / 1000) : std::nullopt;
    };
  };
  TableBuilder table("steps", steps);
  table.primary("provider", "Provider", Unit::kText, "", &StepFigures::title);
  table.primary("step_us", "Step us", Unit::kMicroseconds, "", &StepFigures::step_us);
  table.primary("low_us", "Low", Unit::kMicroseconds, "", bound(&Interval::low));
  table.primary("high_us", "High", Unit::kMicroseconds, "", bound(&Interval::high));
  table.primary("status", "Status", Unit::kText, "",
                [](const StepFigures& step) { return step.profile->status; });
  return table_text(table.take());
}

}  // namespace

std::string plan_text(const Plan& plan) {
  std::string text;
  for (const auto& [kind, choices] :
       {std::pair{"Graph", &plan.graphs}, {"Attention", &plan.attention}, {"Region", &plan.regions}}) {
    for (const auto& [id, choice] : *choices) {
      if (choice.use != choice.fallback)
        text +=
            printable(fmt::format("{} {} ({}): {}; {}.", kind, id, choice.what, choice.use, choice.reason)) +
            "\n";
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

std::string verification_text(const Plan& plan, const Run& verified) {
  std::vector<StepFigures> steps = step_figures(verified);
  std::ranges::stable_sort(steps, {},
                           [](const StepFigures& step) { return step.step_us.value_or(INFINITY); });
  std::string text = steps_table(steps) + "\n" +
                     verified.fact("run", "values").value_or("Values were not found to agree.") + "\n";
  std::erase_if(steps, [](const StepFigures& step) { return !step.step_us; });
  const auto planned = std::ranges::find(steps, "plan", &StepFigures::title);
  const auto incumbent = std::ranges::find(steps, plan.incumbent, &StepFigures::title);
  if (planned == steps.end() || incumbent == steps.end())
    return text + "The plan and " + plan.incumbent + " could not both be timed.\n";
  text += fmt::format("Gain per step against {}: {} predicted, {} measured.\n", plan.incumbent,
                      time_text(plan.predicted_gain_us), time_text(*incumbent->step_us - *planned->step_us));
  for (const StepFigures& other : steps) {
    if (&other != &*planned) text += fmt::format("The plan is {}.\n", against(*planned, other));
  }
  const std::string_view word = judge(planned->profile->steps_ns, incumbent->profile->steps_ns, 0)->word;
  const auto taken = (planned->profile->taken_by_others() ? planned : incumbent)->profile->taken_by_others();
  if (taken) {
    text += fmt::format(
        "Other programs took {} meanwhile, so these times cannot tell whether the plan helps. Verify again "
        "on a quiet machine.\n",
        *taken);
  } else if (word == "undecided") {
    text +=
        "These times vary too much, so they cannot tell whether the plan helps. Verify again on a quiet "
        "machine.\n";
  } else if (word != "faster") {
    text += "The plan does not help: leave the script as it is.\n";
  }
  return text;
}

}  // namespace fusescope
