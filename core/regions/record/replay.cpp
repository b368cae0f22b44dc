#include "core/regions/record/replay.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "core/launch/machine.h"
#include "core/model/error.h"
#include "core/model/strings.h"
#include "core/regions/cut/definition.h"
#include "core/regions/record/providers.h"
#include "core/regions/record/resume.h"
#include "core/regions/record/worker_pool.h"
#include "core/store/reader.h"
#include "core/store/writer.h"
#include "core/system/output_file.h"

namespace fusescope {
namespace {

std::vector<Region> chosen_regions(const Run& source, const ReplayOptions& options) {
  if (source.regions.empty()) {
    throw InputError(fmt::format("{} has no regions to replay. `fusescope record SCRIPT.py` stores them.",
                                 options.run.string()));
  }
  std::set<std::string> ids;
  std::set<std::string> families;
  for (const std::string& name : options.regions) {
    const bool is_family = std::ranges::count(source.regions, name, &Region::family) > 0;
    is_family ? families.insert(name) : ids.insert(source.region(name).id);
  }
  std::vector<Region> regions;
  for (const Region& region : source.regions) {
    const bool is_among = options.regions.empty() || families.contains(region.family);
    if (ids.contains(region.id) || (is_among && (options.all_sizes || !region.measured_as)))
      regions.push_back(region);
  }
  return regions;
}

void move_to_device(std::vector<Region>& regions, const std::string& device) {
  constexpr std::string_view kGpu = "cuda:";
  if (!device.starts_with(kGpu) || device.size() == kGpu.size() ||
      !std::ranges::all_of(device.substr(kGpu.size()), is_digit))
    throw InputError(fmt::format("--device takes cuda:INDEX, not '{}'.", device));
  for (Region& region : regions) {
    if (!region.device.starts_with(kGpu)) continue;
    RegionDefinition definition = definition_of(region);
    region.device = definition.device = device;
    region.definition = json_text(definition);
  }
}

// Only what both runs know: a replay loads none of the script's packages.
std::vector<Fact> differences(const Run& source, const Run& present) {
  std::vector<Fact> facts;
  const auto note = [&](const std::string& name, const std::string& before, const std::string& now) {
    if (before != now) facts.push_back({"differs", name, fmt::format("{}, and was {}", now, before)});
  };
  for (const Fact& fact : present.facts) {
    const auto before = source.fact(fact.section, fact.name);
    if (before && (fact.section == "version" || fact.section == "machine"))
      note(fact.name, *before, fact.value);
  }
  for (const Device& device : present.devices) {
    if (const Device* before = source.find_device(device.id)) note(device.id, before->name, device.name);
  }
  return facts;
}

class Replayer {
 public:
  Replayer(const ReplayOptions& options, const RecordObserver& observer)
      : options_(options),
        observer_(observer),
        source_(read_run(options.run)),
        workspace_(options.package, tidying_after_writer(options.output)),
        pool_(workspace_, options.timeout_s) {
    std::vector<Region> regions = chosen_regions(source_, options);
    if (!options.device.empty()) move_to_device(regions, options.device);
    unsaved_ = {.facts = facts_of(regions), .regions = regions};
    std::ranges::copy_if(source_.problems, std::back_inserter(unsaved_.problems),
                         [](const Problem& problem) { return problem.kind == kGenerationProblem; });
    if (options.resume && std::filesystem::exists(options.output)) take_up_earlier_run();
    for (const Region& region : regions) {
      std::vector<std::string> providers = providers_for(region, asked_providers(region));
      add_own_providers(options.own_providers, region, providers);
      pool_.add(region.id, earlier_ ? untimed_providers(*earlier_, region, providers) : providers);
      regions_[region.id] = region;
    }
  }

  void run() {
    const int workers = options_.workers > 0 ? options_.workers : default_worker_count();
    const bool is_whole = pool_.run(
        {options_.python, current_environment()}, static_cast<std::size_t>(workers), observer_,
        [&](const Task& task) { return request_for(regions_.at(task.region)); },
        [&](Run results) { take(std::move(results)); });
    if (!any_ok_ && !is_whole)
      throw MeasureError("Stopped before anything was measured, so nothing was written.");
    if (!any_ok_) {
      throw MeasureError("Nothing could be measured, so nothing was written. " +
                         (unsaved_.measurements.empty()
                              ? std::string("None of those providers can run these regions.")
                              : "The first reason: " + unsaved_.measurements.front().status.text()));
    }
    writer_->commit({.facts = {ending_fact(is_whole)}});
    if (!is_whole)
      observer_.on_notice(
          "Stopped. The run keeps what was measured. The same command with --resume completes it.");
  }

 private:
  [[nodiscard]] std::vector<Fact> facts_of(const std::vector<Region>& regions) const {
    std::vector<Fact> facts = recording_facts({"fusescope", "replay", options_.run.string()});
    facts.push_back({"run", std::string(kReplayFact), source_.fact("run", "command").value_or("a run")});
    if (!options_.providers.empty()) facts.push_back({"run", "providers", joined(options_.providers, " ")});
    if (std::ranges::any_of(regions, [](const Region& region) { return region.measured_as.has_value(); }))
      facts.push_back({"run", "all sizes", "asked for"});
    std::ranges::transform(options_.own_providers, std::back_inserter(facts), own_provider_fact);
    return facts;
  }

  // Those that failed are tried again, since the new build may have mended them.
  [[nodiscard]] std::vector<std::string> asked_providers(const Region& region) const {
    if (!options_.providers.empty()) return options_.providers;
    std::vector<std::string> names;
    for (const Measurement* measurement : source_.measurements_of(region)) {
      if (find_provider(measurement->provider) != nullptr) names.push_back(measurement->provider);
    }
    return names;
  }

  void take_up_earlier_run() {
    const std::string output = options_.output.string();
    if (!read_run(output).fact("run", kReplayFact))
      throw InputError(
          fmt::format("{} is not a replay, so it is left alone. Choose another with -o.", output));
    writer_.emplace(options_.output);
    earlier_ = read_run(output);  // Only now can no other process add to it.
    for (const Fact& fact : unsaved_.facts) {
      const bool must_agree =
          std::ranges::count(options_.own_providers, fact.name,
                             [](const OwnProvider& own) { return own_provider_fact(own).name; }) > 0 ||
          fact.name == kFlagsFact || fact.name == kReplayFact;
      const auto known = earlier_->fact(fact.section, fact.name);
      if (must_agree && known && known != fact.value) {
        throw InputError(fmt::format("{} has the {} {}, but now that is {}. Replay anew, with --force.",
                                     output, fact.name, *known, fact.value));
      }
    }
    unsaved_.problems.clear();
    writer_->commit(std::exchange(unsaved_, {}));
    note_results(*earlier_);
  }

  [[nodiscard]] Json request_for(const Region& region) {
    return {{"region", region},
            {"copied_bytes", copied_bytes_[region.device]},
            {"counters", options_.counters},
            {"configs", options_.configs},
            {"own_providers", own_providers_json(options_.own_providers)},
            {"is_replay", true}};
  }

  void note_results(const Run& part) {
    any_ok_ |= std::ranges::any_of(part.measurements, &Measurement::ok);
    for (const CopyBaseline& copy : part.copies) copied_bytes_[copy.device].insert(copy.bytes);
  }

  // The file appears with the first times, so that a replay that cannot work replaces nothing.
  void take(Run results) {
    if (earlier_) fit_to_earlier(*earlier_, results);
    note_results(results);
    observer_.on_results(results, regions_);
    unsaved_.append(std::move(results));
    if (!any_ok_ && !writer_) return;
    unsaved_.append({.facts = differences(source_, unsaved_)});
    if (writer_) return writer_->commit(std::exchange(unsaved_, {}));
    writer_.emplace(options_.output, options_.replace, std::exchange(unsaved_, {}));
  }

  const ReplayOptions& options_;
  const RecordObserver& observer_;
  Run source_;
  Workspace workspace_;
  WorkerPool pool_;
  std::optional<RunWriter> writer_;
  std::optional<Run> earlier_;
  std::map<std::string, Region> regions_;
  std::map<std::string, std::set<std::int64_t>> copied_bytes_;
  Run unsaved_;
  bool any_ok_ = false;
};

}  // namespace

void replay(const ReplayOptions& options, const RecordObserver& observer) {
  check_provider_names(options.providers);
  std::vector<std::filesystem::path> inputs{options.run};
  for (const OwnProvider& own : options.own_providers) inputs.push_back(own.file);
  refuse_input_as_output(options.output, inputs);
  check_run_destination(options.output, options.replace || options.resume);
  Replayer(options, observer).run();
}

}  // namespace fusescope
