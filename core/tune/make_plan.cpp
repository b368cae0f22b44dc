#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "core/model/error.h"
#include "core/regions/compare/comparison.h"
#include "core/trace/step_figures.h"
#include "core/tune/plan.h"
#include "core/views/table.h"

namespace fusescope {
namespace {

using Samples = std::map<std::string, std::vector<double>>;  // By candidate

struct Subject {
  std::string description;
  double calls = 0;
  Samples samples_ns;
  std::string family;
};

double median_us_of(const std::vector<double>& samples_ns) { return median(samples_ns).value_or(0) / 1000; }

bool is_firmly_faster(const std::vector<double>& own_ns, const std::vector<double>& other_ns,
                      double floor_ns) {
  const auto verdict = judge(own_ns, other_ns, floor_ns);
  return verdict && verdict->word == Ruling::kFaster;
}

// The fastest candidate that firmly beats `fallback`, or `fallback`.
Choice choose(const Subject& subject, const std::string& fallback, double floor_ns) {
  Choice choice{fallback, fallback, subject.description, "nothing is firmly faster", 0, subject.family};
  if (!subject.samples_ns.contains(fallback)) return choice;
  const std::vector<double>& fallback_ns = subject.samples_ns.at(fallback);
  for (const auto& [candidate, samples_ns] : subject.samples_ns) {
    const double gain_us = subject.calls * (median_us_of(fallback_ns) - median_us_of(samples_ns));
    if (gain_us <= choice.gain_us || !is_firmly_faster(samples_ns, fallback_ns, floor_ns)) continue;
    choice.use = candidate;
    choice.gain_us = gain_us;
    choice.reason = fmt::format("{} against {} under {}", time_text(median_us_of(samples_ns)),
                                time_text(median_us_of(fallback_ns)), fallback);
  }
  return choice;
}

std::map<std::string, Subject> subjects_of(const Run& run, std::string_view kind) {
  std::map<std::string, Subject> subjects;
  for (const Trial& trial : run.trials) {
    if (trial.kind != kind) continue;
    Subject& subject =
        subjects.try_emplace(trial.subject, Subject{trial.description, static_cast<double>(trial.calls)})
            .first->second;
    subject.family = trial.family.value_or("");
    if (trial.status.ok()) subject.samples_ns[trial.candidate] = trial.samples_ns;
  }
  return subjects;
}

// A region can be moved within a graph that runs eagerly, or under Thunder, by who cut it.
std::string host_of(const Region& region) { return std::string(region.origin == "fx" ? kEager : kThunder); }

Choice choose_region(const Comparison& comparison) {
  const Region& region = *comparison.region;
  const std::string fallback(region.origin == "fx" ? (region.incumbent == kInductor ? kInductor : kEager)
                                                   : kNvfuser);
  Subject subject{region.direction + (region.source.empty() ? "" : ", " + place_text(region.source.front())),
                  static_cast<double>(region.calls)};
  const Measurement* own = comparison.find(fallback);
  if (own == nullptr || comparison.device == nullptr) return choose(subject, fallback, 0);
  const double floor_ns = comparison.device->floor_ns;
  for (const Measurement* other : comparison.measurements) {
    if (find_provider(other->provider) == nullptr) continue;  // A plan cannot run the user's own kernel.
    const bool is_doubtful =
        region.device == "cpu" ? other->was_crowded() : other->shared_gpu() || own->shared_gpu();
    // A gain on the device is no gain if the call takes longer.
    const bool loses_by_wall =
        is_firmly_faster(own->valid_durations_ns(kWall), other->valid_durations_ns(kWall), floor_ns);
    if (other == own || (other->ok() && !is_doubtful && !loses_by_wall))
      subject.samples_ns[other->provider] = other->valid_durations_ns(kCold);
  }
  Choice choice = choose(subject, fallback, floor_ns);
  if (choice.use == fallback) return choice;
  // Inside a model the cache is partly warm, so the lesser of the two gains is the one to promise.
  const double warm_gain_us =
      median_us(*own, kWarm).value_or(0) - median_us(*comparison.find(choice.use), kWarm).value_or(0);
  choice.gain_us = std::clamp(subject.calls * warm_gain_us, 0.0, choice.gain_us);
  return choice;
}

class Planner {
 public:
  explicit Planner(const Run& run) : run_(run), comparisons_(compare_regions(run)) {
    std::map<std::string, std::int64_t> calls;
    for (const Region& region : run.regions)
      calls[region.incumbent.value_or(std::string(kEager))] += region.calls;
    const std::string usual =
        std::ranges::max_element(calls, {}, [](const auto& entry) { return entry.second; })->first;
    plan_.incumbent = step_provider_of(usual);
    if (const Device* device = run.find_device(run.regions.front().device)) {
      floor_ns_ = device->floor_ns;
      if (device->id != "cpu") plan_.gpu = device->name;
    }
    for (const char* package : {"torch", "triton", "thunder"}) {
      if (const auto version = run.fact("version", package)) plan_.versions[package] = *version;
    }
  }

  Plan plan() {
    for (const Comparison& comparison : comparisons_)
      plan_.regions[comparison.region->id] = choose_region(comparison);
    const std::string base = choose_base();
    choose_graphs(base);
    Choices attention;  // Only runs of formats 1 and 2 have these.
    for (const auto& [id, subject] : subjects_of(run_, kAttentionTrial))
      attention[id] = choose(subject, std::string(kDefaultBackend), floor_ns_);
    for (const Comparison& comparison : comparisons_) keep_if_in_effect(*comparison.region, base);
    if (plan_.graphs.empty() && base != plan_.incumbent)
      plan_.switches[Switch::kCompilers] = {.use = base, .reason = base_reason_, .gain_us = base_gain_us_};
    turn_choices_into_switches(plan_, attention);
    for (const auto& [which, choice] : plan_.switches) plan_.predicted_gain_us += choice.gain_us;
    for (const Choices* choices : {&plan_.graphs, &plan_.regions}) {
      for (const auto& [id, choice] : *choices) plan_.predicted_gain_us += choice.gain_us;
    }
    return std::move(plan_);
  }

 private:
  // The provider for the step as a whole.
  std::string choose_base() {
    Subject step{.calls = 1};
    for (const StepFigures& figures : step_figures(run_)) {
      const KernelProfile& profile = *figures.profile;
      const bool is_doubtful = profile.shared_device() && figures.title != plan_.incumbent;
      if (profile.context == Context::kStep && figures.step_us && !is_doubtful)
        step.samples_ns[figures.title] = profile.steps_ns;
    }
    if (step.samples_ns.contains(plan_.incumbent))
      plan_.incumbent_step_us = median_us_of(step.samples_ns[plan_.incumbent]);
    // A mode with CUDA graphs costs memory and start-up time, so it has to beat the plain compiler firmly.
    std::erase_if(step.samples_ns,
                  [&, plain_ns = step.samples_ns[std::string(kInductor)]](const auto& entry) {
                    const Provider* provider = find_provider(entry.first);
                    return provider != nullptr && !provider->mode.empty() && !plain_ns.empty() &&
                           !is_firmly_faster(entry.second, plain_ns, floor_ns_);
                  });
    const Choice choice = choose(step, plan_.incumbent, floor_ns_);
    base_gain_us_ = choice.gain_us;
    base_reason_ = "the step takes " + choice.reason;
    return choice.use;
  }

  // The base's gain was measured on the whole step. The graphs that move share it, by what each won alone.
  void choose_graphs(const std::string& base) {
    std::map<std::string, double> alone_us;
    double shared_us = base_gain_us_;
    double all_alone_us = 0;
    for (auto& [id, subject] : subjects_of(run_, kGraphTrial)) {
      Choice& choice = plan_.graphs[id] = choose(subject, base, floor_ns_);
      choice.fallback = plan_.incumbent;
      if (choice.use == base && base != plan_.incumbent) choice.reason = base_reason_;
      if (choice.use == choice.fallback) {
        shared_us += std::exchange(choice.gain_us, 0);
        continue;
      }
      const double won_us =
          median_us_of(subject.samples_ns[plan_.incumbent]) - median_us_of(subject.samples_ns[base]);
      all_alone_us += alone_us[id] = subject.calls * std::max(0.0, won_us);
    }
    for (const auto& [id, us] : alone_us) {
      plan_.graphs[id].gain_us +=
          shared_us * (all_alone_us > 0 ? us / all_alone_us : 1 / static_cast<double>(alone_us.size()));
    }
  }

  void keep_if_in_effect(const Region& region, const std::string& base) {
    Choice& choice = plan_.regions[region.id];
    const bool is_hosted =
        host_of(region) == base && choice.fallback != kInductor &&
        std::ranges::all_of(plan_.graphs, [&](const auto& graph) { return graph.second.use == base; });
    if (is_hosted || choice.use == choice.fallback) return;
    choice.gain_us = 0;
    choice.reason += "; it counts only in a graph that runs under " + host_of(region);
  }

  const Run& run_;
  std::vector<Comparison> comparisons_;
  Plan plan_;
  double floor_ns_ = 0;
  std::string base_reason_;
  double base_gain_us_ = 0;
};

}  // namespace

Plan make_plan(const Run& run) {
  if (std::ranges::all_of(run.regions, [](const Region& region) { return region.origin == kNvfuser; })) {
    throw InputError(
        "The run has no model or function to plan for. `fusescope record SCRIPT.py` makes one that has.");
  }
  if (std::ranges::any_of(run.kernel_profiles, &KernelProfile::shared_gpu)) {
    throw InputError(
        "Other programs ran on the GPU while the step was timed, so a plan would rest on wrong times. Record "
        "again with the GPU to yourself.");
  }
  return Planner(run).plan();
}

}  // namespace fusescope
