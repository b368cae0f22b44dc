#include "core/regions/compare/comparison.h"

#include <algorithm>
#include <cmath>

#include "core/regions/compare/in_model.h"
#include "core/regions/cut/region.h"

namespace fusescope {
namespace {

bool comes_before(const std::string& left, const std::string& right) {
  const auto rank = [](const std::string& name) { return name == kNvfuser ? 0 : name == kEager ? 2 : 1; };
  return std::pair(rank(left), left) < std::pair(rank(right), right);
}

// Over all of the region's calls, and never negative.
std::optional<double> saved_per_step_us(const Region& region, std::optional<double> from_us,
                                        std::optional<double> to_us) {
  if (!from_us || !to_us) return std::nullopt;
  return static_cast<double>(region.calls) * std::max(0.0, *from_us - *to_us);
}

bool is_spoiled(const Comparison& comparison, std::string_view kind) {
  const bool is_host_timed = comparison.region->device == "cpu" || kind == kWall;
  return std::ranges::any_of(comparison.measurements, [&](const Measurement* each) {
    return each->shared_gpu() || (is_host_timed && each->was_crowded());
  });
}

// The fastest of the user's own kernels, or of our providers.
std::optional<std::string> fastest_provider(const Comparison& comparison, bool is_own) {
  Comparison some;
  std::ranges::copy_if(
      comparison.measurements, std::back_inserter(some.measurements),
      [&](const Measurement* each) { return (find_provider(each->provider) == nullptr) == is_own; });
  return some.best_in(kCold);
}

void choose_pair(Comparison& comparison) {
  if (const auto own = fastest_provider(comparison, true)) {
    comparison.subject = own;
    comparison.rival = fastest_provider(comparison, false);
  } else if (comparison.device_us(kNvfuser) && comparison.device_us(kInductor)) {
    comparison.subject = kNvfuser;
    comparison.rival = kInductor;
  } else if (comparison.region->origin != "thunder" && comparison.find(kInductor) != nullptr &&
             comparison.find(kEager) != nullptr) {
    // On Thunder's regions eager runs decomposed ops, which any compiler would beat by far.
    comparison.subject = kInductor;
    comparison.rival = kEager;
  } else if (!comparison.measurements.empty()) {
    comparison.subject = comparison.measurements.front()->provider;
  }
}

Comparison compare(const Run& run, const Region& region, std::vector<const Measurement*> measurements,
                   const InModelTimes& in_model) {
  Comparison comparison{
      .region = &region, .device = run.find_device(region.device), .measurements = std::move(measurements)};
  std::ranges::sort(comparison.measurements, comes_before, &Measurement::provider);
  choose_pair(comparison);
  comparison.verdict = comparison.verdict_in(kCold);
  comparison.unlike_model = in_model.against_verdict(comparison);
  if (comparison.unlike_model) comparison.verdict->word = Ruling::kUndecided;
  if (comparison.verdict) comparison.gap_us = comparison.gap_us_in(kCold);
  comparison.best = comparison.best_in(kCold);
  comparison.wall_best = comparison.best_in(kWall);
  // An eager script runs PyTorch's own ops, which are far quicker than Thunder's decomposition of them.
  if (region.origin != "thunder" || region.incumbent != kEager)
    comparison.recoverable_us = comparison.recoverable_us_from(region.incumbent.value_or(""));
  comparison.headroom_us = saved_per_step_us(region, comparison.device_us(comparison.best.value_or("")),
                                             copy_us(run, region.device, total_bytes(region.traffic)));
  return comparison;
}

// A size that another stands for is left out, unless it has been timed too.
bool is_listed(const Region& region, const std::vector<const Measurement*>& measurements) {
  return !region.measured_as || !measurements.empty();
}

}  // namespace

Comparison compare(const Run& run, const Region& region) {
  return compare(run, region, run.measurements_of(region), InModelTimes(run));
}

std::optional<double> Comparison::recoverable_us_from(std::string_view provider) const {
  if (!best || std::ranges::count_if(measurements, &Measurement::ok) < 2) return std::nullopt;
  return saved_per_step_us(*region, device_us(provider), device_us(*best));
}

double Comparison::firm_saving_us(std::string_view provider) const {
  const Measurement* own = find(provider);
  if (own == nullptr || device == nullptr || unlike_model || is_spoiled(*this, kCold)) return 0;
  double most_us = 0;
  for (const Measurement* other : measurements) {
    const auto judged =
        judge(other->valid_durations_ns(kCold), own->valid_durations_ns(kCold), device->floor_ns);
    if (judged && judged->word == Ruling::kFaster)
      most_us =
          std::max(most_us, *saved_per_step_us(*region, device_us(provider), device_us(other->provider)));
  }
  return most_us;
}

std::optional<Verdict> Comparison::verdict_in(std::string_view kind) const {
  if (!rival || device == nullptr) return std::nullopt;
  auto judged = judge(find(*subject)->valid_durations_ns(kind), find(*rival)->valid_durations_ns(kind),
                      device->floor_ns);
  if (judged && is_spoiled(*this, kind)) judged->word = Ruling::kUndecided;
  return judged;
}

std::optional<double> Comparison::gap_us_in(std::string_view kind) const {
  if (!rival) return std::nullopt;
  const auto subject_us = median_us(*find(*subject), kind);
  const auto rival_us = median_us(*find(*rival), kind);
  if (!subject_us || !rival_us) return std::nullopt;
  return static_cast<double>(region->calls) * std::abs(*subject_us - *rival_us);
}

std::optional<std::string> Comparison::best_in(std::string_view kind) const {
  std::optional<std::string> provider;
  double least_us = INFINITY;
  for (const Measurement* measurement : measurements) {
    const auto time_us = median_us(*measurement, kind);
    if (time_us && *time_us < least_us) {
      least_us = *time_us;
      provider = measurement->provider;
    }
  }
  return provider;
}

const Measurement* Comparison::find(std::string_view provider) const {
  const auto found = std::ranges::find(measurements, provider, &Measurement::provider);
  return found == measurements.end() ? nullptr : *found;
}

std::optional<double> Comparison::device_us(std::string_view provider) const {
  const Measurement* measurement = find(provider);
  return measurement == nullptr ? std::nullopt : median_us(*measurement, kCold);
}

std::size_t count_regions(const Run& run) {
  std::size_t count = 0;
  auto region = run.regions.begin();
  for (const auto& measurements : run.measurements_by_region())
    count += is_listed(*region++, measurements) ? 1U : 0U;
  return count;
}

std::vector<Comparison> compare_regions(const Run& run) {
  std::vector<Comparison> comparisons;
  comparisons.reserve(run.regions.size());
  const InModelTimes in_model(run);
  auto region = run.regions.begin();
  for (auto& measurements : run.measurements_by_region()) {
    if (is_listed(*region, measurements))
      comparisons.push_back(compare(run, *region, std::move(measurements), in_model));
    ++region;
  }
  std::ranges::stable_sort(comparisons, std::greater{}, &Comparison::gap_us);
  std::stable_partition(comparisons.begin(), comparisons.end(),
                        [](const Comparison& each) { return each.region->direction != kEvaluation; });
  return comparisons;
}

const Comparison* first_firm_gap(const std::vector<Comparison>& comparisons) {
  const auto firm = std::ranges::find_if(comparisons, [](const Comparison& entry) {
    if (!entry.verdict || !is_firm_gap(entry.verdict->word)) return false;
    // A script that is compiled never runs the region eagerly, so it can win nothing where eager loses.
    const bool eager_loses = (entry.verdict->word == Ruling::kSlower ? entry.subject : entry.rival) == kEager;
    return entry.gap_us > 0 &&
           !(eager_loses && entry.region->incumbent.value_or(std::string(kEager)) != kEager);
  });
  return firm == comparisons.end() ? nullptr : &*firm;
}

std::vector<std::string> providers_of(const Run& run) {
  std::vector<std::string> providers;
  for (const Measurement& measurement : run.measurements) {
    if (std::ranges::count(providers, measurement.provider) == 0) providers.push_back(measurement.provider);
  }
  std::ranges::sort(providers, comes_before);
  return providers;
}

std::optional<double> median_us(const Measurement& measurement, std::string_view kind) {
  return to_us(median(measurement.valid_durations_ns(kind)));
}

std::optional<double> copy_us(const Run& run, std::string_view device, std::optional<std::int64_t> bytes) {
  for (const CopyBaseline& copy : run.copies) {
    if (copy.device == device && copy.bytes == bytes) return to_us(median(copy.samples_ns));
  }
  return std::nullopt;
}

}  // namespace fusescope
