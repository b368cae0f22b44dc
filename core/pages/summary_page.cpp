#include <fmt/core.h>

#include <algorithm>

#include "core/findings/memory.h"
#include "core/model/strings.h"
#include "core/pages/bar_drawings.h"
#include "core/pages/job_drawing.h"
#include "core/pages/pages.h"
#include "core/pages/tables.h"
#include "core/stats/quantile.h"
#include "core/trace/roofline.h"
#include "core/views/cells.h"
#include "core/views/job_summary.h"
#include "core/views/memory_summary.h"
#include "core/views/real_step_summary.h"
#include "core/views/tuning_summary.h"
#include "core/views/views.h"
#include "core/views/wording.h"

namespace fusescope::page {
namespace {

constexpr std::ptrdiff_t kLeadingRegions = 5;

// One of the few figures that a summary opens with.
struct Headline {
  std::string value;
  std::string title;
  std::string caveat;  // What qualifies this very figure
};

Headline step_headline(const Run& run, const RealStep& step) {
  constexpr double kNotableShare = 0.95;
  Headline line{time_text(step.step_ns() / 1e3), step.job.empty() ? "per step" : "per typical step"};
  if (step.is_live()) {
    if (run.has_problem(kSharedGpuProblem)) {
      line.caveat = "Other programs ran on the GPU, so this may be far too long.";
    } else if (run.has_problem(kUnsteadyStepProblem)) {
      line.caveat = "The steps did not become steady. Problems says why.";
    } else {
      line.caveat = run.has_problem(kBusyMachineProblem) ? "Timed without a profiler, but on a busy machine"
                                                         : "Timed without a profiler";
    }
    return line;
  }
  if (lacks_step_marks(run, step)) line.title = "in the whole trace, which has no step marks";
  line.caveat = "With the profiler's cost";
  if (priced_step_ns(step) < kNotableShare * step.step_ns())
    line.caveat +=
        fmt::format(". Prices rest on roughly {} without it.", time_text(priced_step_ns(step) / 1e3));
  return line;
}

std::optional<Headline> peak_headline(const RealStep& step) {
  const StepRoofline roofline = roofline_of(step);
  if (!step.peaks || !roofline.peak_percent) return std::nullopt;
  Headline line{fmt::format("{:.{}f}%", *roofline.peak_percent, *roofline.peak_percent < 1 ? 1 : 0),
                fmt::format("of the {} peak FLOP/s", step.peaks->basis)};
  if (roofline.without_flops_percent >= 1) {
    line.caveat = fmt::format("At least: the FLOPs of {:.0f}% of the ops' time are unknown",
                              *roofline.without_flops_percent);
  } else if (roofline.limit_us) {
    line.caveat = "At the roofline, the ops would take " + time_text(*roofline.limit_us);
  }
  return line;
}

std::vector<Headline> headlines_of(const Run& run, const RealStep& step) {
  if (step.step_ns() <= 0) return {};
  // Tuning has cards for the time and the peak, from other starts. One page gives one figure for each.
  const std::optional<TunedSteps> tuned = tuned_steps(run);
  std::vector<Headline> lines;
  if (!tuned) lines.push_back(step_headline(run, step));
  if (const std::optional<JobFigures> job = job_figures(step); job && !tuned) {
    lines.insert(lines.begin(), {time_text(job->mean_step_ns / 1e3), "per step, on average",
                                 fmt::format("With all that happens in steps {} to {}", job->first_step(),
                                             job->last_step())});
  }
  if (step.compiler)
    lines.push_back(
        {*step.compiler, "is what the script runs", "On " + step.device_name.value_or(step.device)});
  if (const std::optional<Headline> peak = peak_headline(step)) lines.push_back(*peak);
  if (!step.ops.empty()) {
    lines.push_back({fmt::format("{:.0f}%", idle_percent(step)),
                     step.is_on_cpu() ? "of the step, no op works" : "of the step, the GPU is idle",
                     step.is_live() ? "" : "With the profiler's cost"});
  }
  if (tuned && tuned->after_ns) return lines;
  const std::vector<ProcessMemory> processes = memories_of(run);
  if (!processes.empty() && processes.front().step != nullptr && step.is_live()) {
    lines.push_back({bytes_text(static_cast<double>(peak_of(processes.front().fullest()).bytes)),
                     "peak memory of tensors", headroom_text(processes.front())});
  } else if (const auto& memory = step.memory) {
    const auto size = [](std::int64_t bytes) { return bytes_text(static_cast<double>(bytes)); };
    lines.push_back({size(memory->peak_bytes), fmt::format("peak memory ({})", memory->basis),
                     fmt::format("Weights {}, gradients {}, optimizer {}", size(memory->weight_bytes),
                                 size(memory->gradient_bytes), size(memory->optimizer_bytes))});
  }
  return lines;
}

std::vector<Headline> tuning_headlines(const Run& run) {
  const std::optional<TunedSteps> steps = tuned_steps(run);
  if (!steps) return {};
  const ScriptTrial* before = steps->before;
  const ScriptTrial* after = steps->after;
  if (const auto fit = run.fact("run", kFitFact); fit && !steps->after_ns)
    return {{ns_text(steps->before_ns), "per step", *fit}};
  if (!steps->after_ns)
    return {{ns_text(steps->before_ns), "per step",
             tuning_doubt(run).value_or("No switch made it firmly faster. The plan is empty.")}};
  const std::optional<std::string> wander = run.fact("run", kWanderFact);
  const auto change = [&](const auto& text_of) { return text_of(*before) + " → " + text_of(*after); };
  return {
      {ns_text(steps->before_ns) + " → " + ns_text(*steps->after_ns),
       fmt::format("per step, {}, with {}",
                   steps->confirmed
                       ? steps->confirmed->ratio_text()
                       : fmt::format("{:.2f} times as fast", steps->before_ns / *steps->after_ns),
                   joined(after->switches, ", ")),
       (wander ? *wander + " " : "") + run.fact("run", "values").value_or("")},
      {change([](const ScriptTrial& trial) { return fmt::format("{:.0f} s", trial.compile_s.value_or(0)); }),
       "of compiling",
       before->cached_graphs + after->cached_graphs > 0 ? "Some graphs came from torch's cache." : ""},
      {change([](const ScriptTrial& trial) {
         return bytes_text(static_cast<double>(trial.peak_bytes.value_or(0)));
       }),
       "peak memory"}};
}

Block headline_cards(const std::vector<Headline>& headlines) {
  Blocks cards;
  for (const auto& [value, title, caveat] : headlines) {
    const Block figure = text("headline", value, value.size() > 20 ? Style::kLarge : Style::kFigure);
    const Block column = group(kColumn, {figure, text("", title), text("", caveat, Style::kQuiet)});
    cards.push_back(sized(1, group(kCard, {column})));
  }
  return group(kBar, std::move(cards), "headlines");
}

Block finding_card(std::size_t place, const Finding& finding) {
  constexpr std::size_t kLongestLineBytes = 300;
  const std::string line = finding.source ? line_text(*finding.source) : finding.module.value_or("");
  const Text code{shortened(line, kLongestLineBytes), Style::kCode,
                  finding.source ? finding.source->file : ""};
  const Block price = group(
      kColumn, {text("finding kind", fmt::format("{}. {}", place, name_of(finding.kind)), Style::kStrong),
                text("finding price", price_text(finding), Style::kLarge)});
  const Block words = group(
      kColumn, {text("finding text", finding.text), line.empty() ? Block{} : Block{"finding line", code},
                text("finding advice", finding.advice, Style::kStrong)});
  const Button show{"Show", "Goes to the evidence",
                    finding.is_of_job ? Destination{"job"} : Destination{"step", "", &finding}};
  return group(kCard, {price, sized(6, words), {"finding evidence", show}}, "finding");
}

Block memory_part(const Run& run) {
  Blocks cards;
  for (const Finding& finding : memory_findings(run)) {
    const Block price =
        group(kColumn, {text("memory kind", std::string(name_of(finding.kind)), Style::kStrong),
                        text("memory price", bytes_price_text(finding), Style::kLarge)});
    const Block words = group(
        kColumn, {text("memory text", finding.text), text("memory advice", finding.advice, Style::kStrong)});
    cards.push_back(
        group(kCard,
              {price,
               sized(6, words),
               {"memory evidence", Button{"Show", "Goes to the evidence", Destination{"memory"}}}},
              "memory finding"));
  }
  return cards.empty() ? Block{} : group(kColumn, std::move(cards));
}

Block job_part(const Run& run, const RealStep& step) {
  constexpr double kDrawingPixels = 190;
  const std::optional<JobFigures> job = job_figures(step);
  if (!job) return {};
  const auto draw = [own = *job](double width) { return job_drawing(own, width, kDrawingPixels); };
  const SharedChoice stall =
      share({.options = std::vector<Option>(job->slow_spans().size()), .leads_to = "job"});
  Blocks blocks{sized(0, picture("job overview", draw, stall))};
  for (const SummaryLine& line : job_summary(run, *job)) blocks.push_back(text("", line.text, Style::kQuiet));
  blocks.push_back(heading("The typical step"));
  return group(kColumn, std::move(blocks));
}

Block real_step_part(const Results& results, const RealStep& step) {
  const auto draw = [&step](double width) { return phases_drawing(step, width); };
  const SharedChoice phase = share({.options = std::vector<Option>(step.phases.size()), .leads_to = "step"});
  Blocks blocks{heading(results.run->real_steps.size() > 1 ? step.name : ""),
                headline_cards(headlines_of(*results.run, step)), job_part(*results.run, step),
                sized(0, picture("phases", draw, phase))};
  if (!step.ops.empty() || std::ranges::count(results.findings, &step, &Finding::step) > 0)
    blocks.push_back(heading("Findings, by the time that their remedy should win per step"));
  blocks.push_back(text("nothing large", nothing_large_text(step, results.findings).value_or("")));
  std::size_t count = 0;
  for (const Finding& finding : results.findings) {
    if (finding.step == &step && ++count <= results.limits.entries)
      blocks.push_back(finding_card(count, finding));
  }
  blocks.push_back(left_out(results.limits.entries, count, "findings, the smallest", "findings"));
  return group(kColumn, std::move(blocks));
}

Block tuning_part(const Run& run) {
  const Block cards = headline_cards(tuning_headlines(run));
  if (cards.content.index() == 0) return {};
  return group(kColumn,
               {heading("Before and after tuning"), cards,
                heading(run.fact("run", kFitFact) ? "The script, made to fit" : "The script as it is")});
}

Block titled_table(const std::string& title, Table table) {
  if (table.rows.empty()) return {};
  const std::string view = table.name;
  return group(kColumn,
               {heading(title), sized(0, rows(view, std::move(table),
                                              {.last_column = LastColumn::kStretched, .view = view}))});
}

// The sentences of the summary view that neither headlines, phases nor findings replace.
Block other_sentences(const Results& results) {
  const Table summary = summary_view(*results.run);
  SummaryLines replaced = real_step_summary(*results.run);
  std::ranges::move(tuning_summary(*results.run), std::back_inserter(replaced));
  Blocks blocks;
  std::size_t count = 0;
  for (std::size_t row = 0; row < summary.rows.size(); ++row) {
    const bool is_replaced = std::ranges::count(replaced, std::get<std::string>(summary.at(row, "finding")),
                                                &SummaryLine::text) > 0;
    if (!is_replaced && ++count <= results.limits.entries)
      blocks.push_back(text("summary sentence", text_at(summary, row, "finding")));
  }
  blocks.push_back(left_out(results.limits.entries, count, "sentences, the last ones", "summary"));
  return group(kColumn, std::move(blocks));
}

Block kinds_part(const Results& results) {
  const Run& run = *results.run;
  std::vector<StepFigures> steps = step_figures(run);
  const std::size_t all = steps.size();
  if (all == 0) return {};
  steps.resize(std::min(all, results.limits.entries));
  const std::optional<std::string> part = run.fact("run", kPartialStepsFact);
  const bool is_imported =
      std::ranges::count(run.kernel_profiles, Context::kImported, &KernelProfile::context) > 0;
  return group(kColumn,
               {heading("Device time by kind of work"),
                text("", part ? *part + " alone make up a compiler's bar." : "", Style::kQuiet),
                text("", is_imported ? "An imported file's bar holds all of its steps." : "", Style::kQuiet),
                sized(0, picture("steps", [steps](double width) { return steps_drawing(steps, width); })),
                left_out(steps.size(), all, "bars, the last ones", "steps")});
}

Block regions_part(const Results& results) {
  if (results.comparisons.empty()) return {};
  Table leading{"leading regions"};
  append_columns(leading, first_rows(results.regions, kLeadingRegions),
                 {"name", "region", "source", "verdict", "gap_us", "cause"});
  const SharedChoice choice = choice_of_rows(leading, {.leads_to = "compare"});
  return group(kColumn, {heading("The regions where compilers differ most"),
                         text("", "Device time, cold cache.", Style::kQuiet),
                         sized(0, rows("leading regions", std::move(leading),
                                       {.choice = choice, .last_column = LastColumn::kStretched})),
                         text("leading caveats", results.caveats, Style::kCaveat)});
}

}  // namespace

Block summary_page(const Results& results, const Wishes& /*wishes*/) {
  const Run& run = *results.run;
  const std::vector<const RealStep*> steps = leading_steps(run);
  Blocks parts{tuning_part(run), memory_part(run)};
  for (std::size_t index = 0; index < std::min(steps.size(), results.limits.steps); ++index)
    parts.push_back(real_step_part(results, *steps[index]));
  if (steps.empty())
    for (const SummaryLine& line : memory_summary(run)) parts.push_back(text("memory sentence", line.text));
  if (steps.empty() && run.memories.empty())
    parts.push_back(text("summary hint",
                         "This run does not have the script's real step, and so has no findings. `fusescope "
                         "trace SCRIPT.py` measures it."));
  const std::string code = tuned_lines(run);
  parts.insert(
      parts.end(),
      {left_out(results.limits.steps, steps.size(), "traces, the last ones"),
       titled_table("What each switch won", switches_view(run)),
       text("tuned code", code.empty() ? "" : "# The same without fusescope:\n" + std::string(trimmed(code)),
            Style::kCode),
       kinds_part(results), other_sentences(results), regions_part(results),
       titled_table("What torch.compile did", compiles_view(run)),
       titled_table("Each start of the script", tuning_view(run)),
       group(kColumn, {heading("Machine and versions"), text("machine", results.machine),
                       text("", versions_text(run))})});
  return group(kSheet, std::move(parts));
}

std::vector<std::string> summarised_regions(const Run& run) {
  const std::vector<Comparison> comparisons = compare_regions(run);
  std::vector<std::string> ids;
  for (std::ptrdiff_t row = 0; row < std::min(kLeadingRegions, std::ssize(comparisons)); ++row)
    ids.push_back(comparisons[row].region->id);
  if (const Comparison* firm = first_firm_gap(comparisons)) ids.push_back(firm->region->id);
  return ids;
}

}  // namespace fusescope::page
