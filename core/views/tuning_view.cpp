#include <fmt/core.h>

#include <algorithm>
#include <boost/algorithm/string/finder.hpp>
#include <boost/algorithm/string/iter_find.hpp>

#include "core/model/strings.h"
#include "core/stats/quantile.h"
#include "core/views/table_builder.h"
#include "core/views/tuning_summary.h"
#include "core/views/views.h"

namespace fusescope {
namespace {

std::string cost_text(const ScriptTrial& trial) {
  const double compile_s = trial.compile_s.value_or(0);
  std::string text = compile_s == 0 ? "no compiling" : fmt::format("{:.0f} s of compiling", compile_s);
  if (trial.cached_graphs > 0)
    text += fmt::format(" ({} from torch's cache)", counted(trial.cached_graphs, "graph"));
  return text +
         fmt::format(" and a peak of {}", bytes_text(static_cast<double>(trial.peak_bytes.value_or(0))));
}

}  // namespace

const ScriptTrial* trial_in_role(const Run& run, TrialRole role) {
  const auto found = std::ranges::find(run.script_trials, role, &ScriptTrial::role);
  return found == run.script_trials.end() || found->steps_ns.empty() ? nullptr : &*found;
}

std::optional<std::string> tuning_doubt(const Run& run) {
  if (!run.has_problem(kSharedGpuProblem)) return std::nullopt;
  return "Other programs ran on the GPU, so gains may be false or missed. Tune again with the GPU to "
         "yourself.";
}

SummaryLines tuning_summary(const Run& run) {
  const ScriptTrial* before = trial_in_role(run, TrialRole::kBefore);
  const ScriptTrial* after = trial_in_role(run, TrialRole::kAfter);
  if (before == nullptr) return {};
  const double before_us = *median(before->steps_ns) / 1000;
  const std::string doubt = tuning_doubt(run) ? " " + *tuning_doubt(run) : "";
  if (after == nullptr)
    return {{"tuned",
             fmt::format("No switch was found to make the step of {} firmly faster, so the plan is empty.{}",
                         time_text(before_us), doubt)}};
  const double after_us = *median(after->steps_ns) / 1000;
  SummaryLines lines{
      {"tuned",
       fmt::format(
           "Tuned, the step takes {} in place of {}, and is {:.2f} times as fast. The switches: {}.{}",
           time_text(after_us), time_text(before_us), before_us / after_us, joined(after->switches, ", "),
           doubt),
       before_us - after_us},
      {"tuned costs", fmt::format("Before: {}. After: {}.", cost_text(*before), cost_text(*after))}};
  if (const auto values = run.fact("run", "values")) lines.push_back({"tuned values", *values});
  return lines;
}

std::string tuned_code(const Run& run) {
  // Switches share imports and helpers, which two empty lines set apart.
  std::vector<std::string> pieces;
  for (const SwitchOutcome& own : run.switches) {
    std::vector<std::string> more;
    if (own.code) boost::iter_split(more, *own.code, boost::first_finder("\n\n\n"));
    for (const std::string& piece : more) {
      if (std::ranges::count(pieces, piece) == 0) pieces.push_back(piece);
    }
  }
  return pieces.empty() ? "" : joined(pieces, "\n\n\n") + "\n";
}

Table switches_view(const Run& run) {
  std::vector<SwitchOutcome> rows = run.switches;
  std::ranges::stable_sort(rows, {}, [](const SwitchOutcome& own) {
    return std::tuple{own.outcome, -own.gain_ns.value_or(0)};
  });
  TableBuilder table("switches", rows);
  table.primary("switch", "Switch", "A change that is made from outside the script.", &SwitchOutcome::name);
  table.primary("outcome", "Outcome", "kept, rejected or not tried.", &SwitchOutcome::outcome);
  table.primary("gain_us", "Won", Unit::kMicroseconds,
                "What it won per step, between the two times that the reason gives.",
                [](const SwitchOutcome& own) { return to_us(own.gain_ns); });
  table.primary("predicted_us", "Predicted", Unit::kMicroseconds,
                "The price of the findings that name it, in the script as it is.",
                [](const SwitchOutcome& own) { return to_us(own.predicted_ns); });
  table.primary("reason", "Reason", "The times behind the outcome, or what stood in the way.",
                &SwitchOutcome::reason);
  table.detail("code", "Code", "Python that does the same without fusescope.", &SwitchOutcome::code);
  return table.take();
}

Table tuning_view(const Run& run) {
  const auto bound = [](double Interval::*end) {
    return [end](const ScriptTrial& own) {
      const auto interval = median_interval(own.steps_ns);
      return interval ? std::optional(*interval.*end / 1000) : std::nullopt;
    };
  };
  TableBuilder table("tuning", run.script_trials);
  table.primary("start", "Start", Unit::kCount, "Which start of the script this is.", &ScriptTrial::number);
  table.primary("role", "Role", "before, after, candidate or value check.", &ScriptTrial::role);
  table.primary("switches", "Switches", "Those that were on.", &ScriptTrial::switches);
  table.primary("step_us", "Step", Unit::kMicroseconds, "The median of its steady steps.",
                [](const ScriptTrial& own) { return to_us(median(own.steps_ns)); });
  table.detail("low_us", "Low", Unit::kMicroseconds, "The low end of the median's 99% interval.",
               bound(&Interval::low));
  table.detail("high_us", "High", Unit::kMicroseconds, "Its high end.", bound(&Interval::high));
  table.primary("compile_us", "Compiling", Unit::kMicroseconds, "The time in torch's compilers.",
                [](const ScriptTrial& own) {
                  return own.compile_s ? std::optional(*own.compile_s * 1e6) : std::nullopt;
                });
  table.detail("cached_graphs", "Cached graphs", Unit::kCount, "Graphs that came from torch's cache.",
               &ScriptTrial::cached_graphs);
  table.primary("peak_bytes", "Peak memory", Unit::kBytes,
                "What torch reserved on the GPU, or the whole process on the CPU.", &ScriptTrial::peak_bytes);
  table.detail("wall_us", "Wall", Unit::kMicroseconds, "From its start to its kill.",
               [](const ScriptTrial& own) { return own.wall_s * 1e6; });
  table.primary("status", "Status", "ok, or why it has no time.", &ScriptTrial::status);
  return table.take();
}

}  // namespace fusescope
