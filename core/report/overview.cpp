#include "core/report/overview.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "core/model/strings.h"
#include "core/ops/kernel_label.h"
#include "core/pages/plot_parts.h"
#include "core/regions/compare/region_name.h"
#include "core/report/sweep_files.h"
#include "core/stats/quantile.h"
#include "core/system/shell.h"
#include "core/trace/roofline.h"
#include "core/views/cells.h"
#include "core/views/real_step_summary.h"
#include "core/views/table_builder.h"
#include "core/views/tuning_summary.h"
#include "core/views/wording.h"

namespace fusescope {
namespace {

constexpr std::ptrdiff_t kLeadingRegions = 5;

// The function's own name, which is what Nsight Compute matches.
std::string function_of(const std::string& kernel) {
  // nvFuser numbers its fusions anew in each process.
  if (const std::size_t start = kernel.find("nvfuser_"); start != std::string::npos) {
    const std::size_t fusion = kernel.find("_f", start + 8);
    const std::size_t group = kernel.find("_g", fusion);
    if (group != std::string::npos)
      return kernel.substr(start, fusion - start) + "_f.*" +
             kernel.substr(group, kernel.find_first_not_of("0123456789", group + 2) - group) + "$";
  }
  return function_name(kernel);
}

Headline step_headline(const Run& run, const RealStep& step) {
  constexpr double kNotableShare = 0.95;
  Headline line{time_text(step.step_ns() / 1e3), "per step"};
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

Cell verdict_cell(const Comparison& comparison, const std::optional<Verdict>& verdict) {
  return verdict ? Cell(verdict_text(comparison, *verdict)) : Cell();
}

}  // namespace

std::vector<Headline> headlines_of(const Run& run, const RealStep& step) {
  if (step.step_ns() <= 0) return {};
  std::vector<Headline> lines{step_headline(run, step)};
  if (step.compiler)
    lines.push_back(
        {*step.compiler, "is what the script runs", "On " + step.device_name.value_or(step.device)});
  if (const std::optional<Headline> peak = peak_headline(step)) lines.push_back(*peak);
  if (!step.ops.empty()) {
    lines.push_back({fmt::format("{:.0f}%", idle_percent(step)),
                     step.is_on_cpu() ? "of the step, no op works" : "of the step, the GPU is idle",
                     step.is_live() ? "" : "With the profiler's cost"});
  }
  if (const auto& memory = step.memory) {
    const auto size = [](std::int64_t bytes) { return bytes_text(static_cast<double>(bytes)); };
    lines.push_back({size(memory->peak_bytes), fmt::format("peak memory ({})", memory->basis),
                     fmt::format("Weights {}, gradients {}, optimizer {}", size(memory->weight_bytes),
                                 size(memory->gradient_bytes), size(memory->optimizer_bytes))});
  }
  return lines;
}

std::vector<Headline> tuning_headlines(const Run& run) {
  const ScriptTrial* before = trial_in_role(run, TrialRole::kBefore);
  const ScriptTrial* after = trial_in_role(run, TrialRole::kAfter);
  if (before == nullptr) return {};
  const auto step_us = [](const ScriptTrial& trial) { return *median(trial.steps_ns) / 1e3; };
  const std::optional<std::string> doubt = tuning_doubt(run);
  if (after == nullptr)
    return {{time_text(step_us(*before)), "per step",
             doubt.value_or("No switch made it firmly faster. The plan is empty.")}};
  const auto change = [&](const auto& text_of) { return text_of(*before) + " → " + text_of(*after); };
  return {
      {change([&](const ScriptTrial& trial) { return time_text(step_us(trial)); }),
       fmt::format("per step, {:.2f} times as fast, with {}", step_us(*before) / step_us(*after),
                   joined(after->switches, ", ")),
       doubt.value_or(run.fact("run", "values").value_or(""))},
      {change([](const ScriptTrial& trial) { return fmt::format("{:.0f} s", trial.compile_s.value_or(0)); }),
       "of compiling",
       before->cached_graphs + after->cached_graphs > 0 ? "Some graphs came from torch's cache." : ""},
      {change([](const ScriptTrial& trial) {
         return bytes_text(static_cast<double>(trial.peak_bytes.value_or(0)));
       }),
       "peak memory"}};
}

std::vector<std::string> other_summary_sentences(const Run& run, const Table& summary) {
  SummaryLines replaced = real_step_summary(run);
  std::ranges::move(tuning_summary(run), std::back_inserter(replaced));
  std::vector<std::string> sentences;
  for (std::size_t row = 0; row < summary.rows.size(); ++row) {
    const auto& text = std::get<std::string>(summary.at(row, "finding"));
    if (std::ranges::count(replaced, text, &SummaryLine::text) == 0)
      sentences.push_back(text_at(summary, row, "finding"));
  }
  return sentences;
}

Table named_regions(Table regions, const std::vector<Comparison>& comparisons) {
  const std::size_t id = regions.column_index("region");
  const std::size_t name = regions.column_index("name");
  const std::size_t verdict = regions.column_index("verdict");
  regions.columns[id].title = "Id";
  regions.columns[name].title = "Region";
  regions.columns[regions.column_index("direction")].primary = false;  // The name has it.
  std::swap(regions.columns[id], regions.columns[name]);
  for (std::size_t row = 0; row < regions.rows.size(); ++row) {
    std::swap(regions.rows[row][id], regions.rows[row][name]);
    regions.rows[row][verdict] = verdict_cell(comparisons.at(row), comparisons.at(row).verdict);
  }
  return regions;
}

Table with_region_names(Table table, const Run& run) {
  std::map<std::string_view, std::pair<const Region*, Cell>> names;
  for (const Region& region : run.regions) names[region.id].first = &region;
  const auto id = static_cast<std::ptrdiff_t>(table.column_index("region"));
  table.columns[id].title = "Id";
  table.columns.insert(table.columns.begin() + id, {"region_name", "Region", Unit::kText,
                                                    table.columns[id].primary, "What the region does."});
  for (std::vector<Cell>& row : table.rows) {
    const auto* region = std::get_if<std::string>(&row[id]);
    const auto found = region == nullptr ? names.end() : names.find(*region);
    if (found != names.end() && !is_known(found->second.second))
      found->second.second = region_name(*found->second.first);
    row.insert(row.begin() + id, found == names.end() ? Cell() : found->second.second);
  }
  return table;
}

Table with_distinct_labels(Table kernels) {
  const std::size_t full = kernels.column_index("kernel");
  const std::size_t label = kernels.column_index("label");
  std::vector<std::string_view> names;
  names.reserve(kernels.rows.size());
  for (const std::vector<Cell>& row : kernels.rows) names.emplace_back(std::get<std::string>(row[full]));
  std::vector<std::string> labels = distinct_labels(names);
  for (std::size_t row = 0; row < labels.size(); ++row) kernels.rows[row][label] = std::move(labels[row]);
  return kernels;
}

std::string kernels_note(const Table& kernels) {
  const std::size_t column = kernels.column_index("context");
  std::set<std::string_view> contexts;
  for (const std::vector<Cell>& row : kernels.rows) contexts.insert(std::get<std::string>(row[column]));
  std::string note;
  if (contexts.contains("isolated"))
    note += "Isolated kernels ran in their region alone, with a cold cache. ";
  if (contexts.contains(name_of(Context::kStep)))
    note += "Step kernels ran in the script's step under that provider. ";
  if (contexts.contains(name_of(Context::kTraced))) note += "Traced kernels ran in the real step. ";
  if (contexts.contains(name_of(Context::kImported))) note += "Imported kernels are as their file has them. ";
  return note + "GB/s and % peak rest on the bytes of one launch.";
}

Table leading_regions(const Table& regions) {
  Table leading{"leading regions", regions.columns};
  leading.rows.assign(regions.rows.begin(),
                      regions.rows.begin() + std::min(kLeadingRegions, std::ssize(regions.rows)));
  constexpr std::array<std::string_view, 6> kShown{"name", "region", "source", "verdict", "gap_us", "cause"};
  for (Column& column : leading.columns) column.primary = std::ranges::count(kShown, column.key) > 0;
  // The sentence goes last, where it can take the spare width.
  const auto cause = static_cast<std::ptrdiff_t>(leading.column_index("cause"));
  const auto move_last = [cause](auto& row) {
    std::rotate(row.begin() + cause, row.begin() + cause + 1, row.end());
  };
  move_last(leading.columns);
  std::ranges::for_each(leading.rows, move_last);
  return leading;
}

std::vector<std::string> summarised_regions(const Run& run) {
  const std::vector<Comparison> comparisons = compare_regions(run);
  std::vector<std::string> ids;
  for (std::ptrdiff_t row = 0; row < std::min(kLeadingRegions, std::ssize(comparisons)); ++row)
    ids.push_back(comparisons[row].region->id);
  if (const Comparison* firm = first_firm_gap(comparisons)) ids.push_back(firm->region->id);
  return ids;
}

Table regions_in_kind(Table regions, const std::vector<Comparison>& comparisons, const TimeKind& kind) {
  if (kind.kind == kCold) return regions;
  for (std::size_t row = 0; row < comparisons.size(); ++row) {
    const Comparison& comparison = comparisons[row];
    const auto set = [&](const std::string& key, const auto& value, const char* help) {
      const std::size_t column = regions.column_index(key);
      regions.rows[row][column] = to_cell(value);
      if (row == 0) regions.columns[column].help = help;
    };
    const Verdict verdict = comparison.verdict_in(kind.kind).value_or(Verdict{});
    const auto& interval = verdict.ratio_interval;
    for (const Measurement* measurement : comparison.measurements)
      set(measurement->provider + "_us", median_us(*measurement, kind.kind), "The median of one call.");
    set("ratio", verdict.ratio, "The subject's time over the rival's.");
    set("ratio_low", interval ? Cell(interval->low) : Cell(), "The lower end of the ratio's interval.");
    set("ratio_high", interval ? Cell(interval->high) : Cell(), "The upper end of the ratio's interval.");
    set("verdict", verdict_cell(comparison, comparison.verdict_in(kind.kind)),
        "How the subject stands against the rival.");
    set("gap_us", comparison.gap_us_in(kind.kind), "Calls times the difference between subject and rival.");
    set("best", comparison.best_in(kind.kind), "The provider with the least time.");
    for (const char* key : {"cause", "recoverable_us", "headroom_us"})
      set(key, Cell(), "Known only for cold device time.");
  }
  return regions;
}

std::string versions_text(const Run& run, std::string_view separator) {
  std::vector<std::string> versions;
  for (const Fact& fact : run.facts) {
    if (fact.section == "version" &&
        !contains_any(fact.name, {"torchv", "torcha", "functorch", "lightning", "nvfuser_cu"}) &&
        contains_any(fact.name, {"torch", "triton", "nvfuser", "thunder", "python", "driver", "fusescope"}))
      versions.push_back(fact.name + " " + fact.value);
  }
  return joined(versions, separator);
}

Plot scatter_plot(const std::vector<Comparison>& comparisons, const std::string& x_provider,
                  const std::string& y_provider, std::string_view kind) {
  Plot plot{.x = {.title = x_provider + ", us (log)"},
            .y = {.title = y_provider + ", us (log)"},
            .has_diagonal = true,
            .caption = fmt::format("Above the line, {} is faster.", x_provider)};
  PlotSeries series{"regions", style_of(y_provider, {})};
  for (std::size_t row = 0; row < comparisons.size(); ++row) {
    const auto us_of = [&](const std::string& provider) {
      const Measurement* measurement = comparisons[row].find(provider);
      return measurement == nullptr ? 0 : median_us(*measurement, kind).value_or(0);
    };
    const double x_us = us_of(x_provider);
    const double y_us = us_of(y_provider);
    const std::string& id = comparisons[row].region->id;
    if (x_us > 0 && y_us > 0)
      series.points.push_back(
          {std::log10(x_us), std::log10(y_us), row, id,
           fmt::format("#{} {}\n{}: {}\n{}: {}", row + 1, region_title(*comparisons[row].region), x_provider,
                       time_text(x_us), y_provider, time_text(y_us))});
  }
  if (const std::size_t left_out = comparisons.size() - series.points.size())
    plot.caption += fmt::format(" Regions left out for lack of a time: {}.", left_out);
  if (!series.points.empty()) plot.series.push_back(std::move(series));
  const auto [x_low, x_high] = extent(plot, plot.x, &PlotPoint::x);
  const auto [y_low, y_high] = extent(plot, plot.y, &PlotPoint::y);
  for (PlotAxis* axis : {&plot.x, &plot.y})
    fit_logarithmic(*axis, {std::min(x_low, y_low), std::max(x_high, y_high)}, plain_label);
  return plot;
}

std::string ncu_command(const Run& run, const std::string& run_path, const Table& kernels, std::size_t row) {
  const std::string name = std::get<std::string>(kernels.at(row, "kernel"));
  const std::string function = function_of(name);
  if (function.empty() || text_at(kernels, row, "device") == "cpu" || name.starts_with("Mem")) return "";
  const std::string ncu = "ncu --set full --clock-control none -c 1 -k " + shell_word("regex:" + function);
  if (text_at(kernels, row, "context") != "isolated") {
    const auto command = run.regions.empty() ? std::nullopt : run.fact("run", "command");
    return ncu + " " + command.value_or("YOUR_COMMAND");
  }
  const std::string region = text_at(kernels, row, "region");
  const std::string folder = "repro-" + file_stem(region);
  return fmt::format(
      "fusescope repro --force {} {} && {} --profile-from-start off python {}/repro.py --once {}",
      shell_word(run_path), shell_word(region), ncu, folder, shell_word(text_at(kernels, row, "provider")));
}

}  // namespace fusescope
