#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>

#include "core/model/strings.h"
#include "core/ops/kernel_label.h"
#include "core/regions/compare/causes.h"
#include "core/regions/compare/region_name.h"
#include "core/trace/step_figures.h"
#include "core/views/real_step_summary.h"
#include "core/views/table_builder.h"
#include "core/views/tuning_summary.h"
#include "core/views/views.h"

namespace fusescope {
namespace {

constexpr double kNotableShare = 0.02;  // Of a step
constexpr std::size_t kLongestLabel = 70;

using Steps = std::vector<const StepFigures*>;

const StepFigures* find_step(const Steps& steps, std::string_view provider) {
  const auto found = std::ranges::find(steps, provider, &StepFigures::title);
  return found == steps.end() ? nullptr : *found;
}

void add_step_times(const Run& run, const Steps& steps, SummaryLines& lines) {
  std::vector<std::string> times;
  for (const StepFigures* step : steps)
    times.push_back(fmt::format("{} under {}", time_text(*step->step_us), step->title));
  if (times.empty()) return;
  const auto taken = steps.front()->profile->taken_by_others();
  const std::string doubt = taken ? fmt::format(", but other programs took {} meanwhile.", *taken) : ".";
  const auto part = run.fact("run", kPartialStepsFact);
  lines.push_back(
      {"step", (part ? *part + " alone take " : "The script's step takes ") + joined(times, ", ") + doubt});
}

// One provider's fused kernel does what is a copy or a small op under another, so those kinds count as one.
void add_largest_difference(const StepFigures& first, const StepFigures& second, SummaryLines& lines) {
  const auto& [slow, fast] =
      first.step_us > second.step_us ? std::tie(first, second) : std::tie(second, first);
  std::map<std::string, std::pair<double, double>> times_us;
  for (const WorkKind kind : all_values<WorkKind>()) {
    const bool is_pooled = kind == WorkKind::kFused || kind == WorkKind::kCopy || kind == WorkKind::kOther;
    auto& [slow_us, fast_us] = times_us[is_pooled                 ? "fusible work"
                                        : kind == WorkKind::kIdle ? "idle time"
                                                                  : std::string(name_of(kind))];
    slow_us += slow.kind_us(kind);
    fast_us += fast.kind_us(kind);
  }
  const auto& [kind, us] = *std::ranges::max_element(
      times_us, {}, [](const auto& entry) { return entry.second.first - entry.second.second; });
  const bool is_firm = judge(slow.profile->steps_ns, fast.profile->steps_ns, 0)->word == Ruling::kSlower;
  if (!is_firm || us.first <= us.second || us.first - us.second > slow.step_us || slow.kinds.empty() ||
      fast.kinds.empty())
    return;
  lines.push_back(
      {"largest difference",
       fmt::format("The largest difference between {} and {} is {}: {} against {}, of a gap of {} per step.",
                   slow.title, fast.title, kind, time_text(us.first), time_text(us.second),
                   time_text(*slow.step_us - *fast.step_us)),
       us.first - us.second});
}

std::string_view attention_family(const KernelTotal& total) {
  const std::string name = lower_case(total.kernel.name.str() + " " + total.op.value_or(""));
  if (contains(name, "cudnn")) return "cuDNN";
  if (contains_any(name, {"fmha_cutlass", "efficient"})) return "memory-efficient";
  return contains(name, "flash") ? "flash" : "other";
}

void add_attention_kernels(const Steps& steps, SummaryLines& lines) {
  std::set<std::string_view> families;
  std::vector<std::string> uses;
  for (const StepFigures* step : steps) {
    std::map<std::string_view, double> family_ns;
    for (const KernelTotal& total : step->profile->kernels) {
      if (work_kind(total) == WorkKind::kAttention)
        family_ns[attention_family(total)] += total.total_ns.value_or(0);
    }
    if (family_ns.empty()) continue;
    const std::string_view family =
        std::ranges::max_element(family_ns, {}, [](const auto& entry) { return entry.second; })->first;
    families.insert(family);
    uses.push_back(
        fmt::format("{} under {} ({})", family, step->title, time_text(step->kind_us(WorkKind::kAttention))));
  }
  if (families.size() > 1)
    lines.push_back({"attention", "The attention kernels differ: " + joined(uses, ", ") + "."});
}

void add_unaligned_matmuls(const StepFigures& step, SummaryLines& lines) {
  double total_us = 0;
  for (const KernelTotal& total : step.profile->kernels) {
    if (is_unaligned_matmul(total.kernel.name) && work_kind(total) == WorkKind::kMatmul)
      total_us += total.total_ns.value_or(0) / 1000;
  }
  if (total_us <= kNotableShare * step.sum_us) return;
  lines.push_back(
      {"unaligned matmul", fmt::format("{} spends {} in matmul kernels for unaligned sizes. Pad such a size, "
                                       "often the vocabulary, to a multiple of 8.",
                                       step.title, time_text(total_us))});
}

void add_costliest_kernel(const StepFigures& step, SummaryLines& lines) {
  std::map<std::string_view, double> kernel_us;
  for (const KernelTotal& total : step.profile->kernels)
    kernel_us[total.kernel.name] += total.total_ns.value_or(0) / 1000;
  if (kernel_us.empty() || step.sum_us <= 0) return;
  const auto& [name, us] =
      *std::ranges::max_element(kernel_us, {}, [](const auto& entry) { return entry.second; });
  const double busy_us = step.sum_us - step.kind_us(WorkKind::kIdle);
  lines.push_back(
      {"costliest kernel",
       fmt::format("In {}, the costliest kernel is {}: {} of {} on the device.", step.title,
                   shortened(kernel_label(name), kLongestLabel), time_text(us), time_text(busy_us))});
}

// Regions are timed alone and with a cold cache, which can make them cost more than the step that they are
// in.
bool exceeds_step(double gain_us, const Steps& steps, const std::string& provider) {
  const StepFigures* own = find_step(steps, step_provider_of(provider));
  return !steps.empty() && gain_us >= (own != nullptr ? own : steps.back())->step_us;
}

void add_recoverable(const Run& run, const std::vector<Comparison>& comparisons, const Steps& steps,
                     SummaryLines& lines) {
  double firm_us = 0;
  std::set<std::string> incumbents;
  for (const Comparison& comparison : comparisons) {
    if (!comparison.recoverable_us && !comparison.recoverable_us_from(kNvfuser)) continue;
    const std::string incumbent =
        comparison.recoverable_us ? *comparison.region->incumbent : std::string(kNvfuser);
    firm_us += comparison.firm_saving_us(incumbent);
    incumbents.insert(incumbent);
  }
  if (incumbents.empty()) return;
  const std::string incumbent = incumbents.size() == 1 ? *incumbents.begin() : "the script's own choices";
  const StepFigures* step = find_step(steps, step_provider_of(incumbent));
  SummaryLine& line = lines.emplace_back(SummaryLine{"recoverable", "Against " + incumbent + ", ", firm_us});
  if (firm_us == 0) {
    line.text += "no provider is firmly faster in any region";
    line.text += std::ranges::any_of(run.measurements, &Measurement::shared_gpu)
                     ? ", but other programs took the GPU meanwhile, so verdicts are withheld."
                     : ".";
  } else if (exceeds_step(firm_us, steps, incumbent)) {
    line.worth_us.reset();
    line.text +=
        "other providers are firmly faster in some regions. But the isolated gaps add up to more than the "
        "whole step, so they do not tell what it would win.";
  } else {
    line.text += fmt::format(
        "the providers that are firmly faster in a region would win back {} {}, going by isolated times.",
        time_text(firm_us), step == nullptr ? "per step" : "of a step of " + time_text(*step->step_us));
  }
}

void add_largest_gap(const Run& run, const std::vector<Comparison>& comparisons, const Steps& steps,
                     SummaryLines& lines) {
  const Comparison* firm = first_firm_gap(comparisons);
  if (firm == nullptr) return;
  const Region& region = *firm->region;
  const std::string& loser = firm->verdict->word == Ruling::kSlower ? *firm->subject : *firm->rival;
  const bool is_credible = !exceeds_step(*firm->gap_us, steps, loser) &&
                           !exceeds_step(*firm->gap_us, steps, region.incumbent.value_or(loser));
  const std::string place =
      fmt::format("is in region \"{}\" ({}{}), where {} loses", region_name(region), region.id,
                  region.source.empty() ? "" : ", " + place_text(region.source.front()), loser);
  lines.push_back(
      {"largest gap",
       is_credible
           ? fmt::format("The largest firm gap, {} per step, {}. {}.", time_text(*firm->gap_us), place,
                         *cause_of(run, *firm))
           : fmt::format(
                 "The largest firm gap {} by more than the whole step takes, going by isolated times.",
                 place),
       is_credible ? firm->gap_us : std::nullopt});
}

}  // namespace

Table summary_view(const Run& run) {
  const std::vector<StepFigures> all = step_figures(run);
  Steps steps;
  for (const StepFigures& step : all) {
    if (step.profile->context == Context::kStep && step.step_us) steps.push_back(&step);
  }
  std::ranges::stable_sort(steps, {}, &StepFigures::step_us);
  SummaryLines lines = tuning_summary(run);
  std::ranges::move(real_step_summary(run), std::back_inserter(lines));
  add_step_times(run, steps, lines);
  const StepFigures* inductor = find_step(steps, kInductor);
  const StepFigures* other = find_step(steps, find_step(steps, kThunder) != nullptr ? kThunder : kEager);
  if (inductor != nullptr && other != nullptr && !inductor->profile->shared_device())
    add_largest_difference(*inductor, *other, lines);
  add_attention_kernels(steps, lines);
  for (const StepFigures& step : all) {
    if (step.profile->context == Context::kImported) add_costliest_kernel(step, lines);
    // A real step has a finding for it, with a price.
    if (step.profile->context == Context::kStep || run.real_steps.empty()) add_unaligned_matmuls(step, lines);
  }
  const std::vector<Comparison> comparisons = compare_regions(run);
  // A step decodes one token, while the regions count a prompt too.
  if (run.has_problem(kGenerationProblem)) steps.clear();
  add_recoverable(run, comparisons, steps, lines);
  add_largest_gap(run, comparisons, steps, lines);

  TableBuilder table("summary", lines);
  table.primary("topic", "Topic", "What the finding is about.", &SummaryLine::topic);
  table.detail("worth_us", "Worth", Unit::kMicroseconds, "The time per step that is at stake.",
               &SummaryLine::worth_us);
  table.primary("finding", "Finding", "One sentence or two.", &SummaryLine::text);
  return table.take();
}

}  // namespace fusescope
