#include "core/regions/record/resume.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>

#include "core/launch/machine.h"
#include "core/model/error.h"
#include "core/model/strings.h"
#include "core/privacy/secrets.h"

namespace fusescope {
namespace {

void check_same_compilers(const Run& earlier, const Run& addition) {
  for (const Fact& fact : addition.facts) {
    const auto known = earlier.fact(fact.section, fact.name);
    const bool is_compiler = fact.name == "torch" || fact.name == "triton" || fact.name == "nvfuser_direct";
    if (fact.section != "version" || !is_compiler || !known || known == fact.value) continue;
    throw InputError(
        fmt::format("The run was made with {} {}, but this is {}. Resume it there, or record it anew.",
                    fact.name, *known, fact.value));
  }
}

}  // namespace

std::vector<Fact> option_facts(const RecordOptions& options) {
  std::vector<Fact> facts;
  if (!options.providers.empty()) facts.push_back({"run", "providers", joined(options.providers, " ")});
  if (options.counters) facts.push_back({"run", "counters", "asked for"});
  if (options.configs) facts.push_back({"run", "configs", "asked for"});
  if (options.all_sizes) facts.push_back({"run", "all sizes", "asked for"});
  return facts;
}

Fact whole_step_fact(bool has_ended) { return {"run", "whole step", has_ended ? "ended" : "unfinished"}; }

Fact capture_fact(bool has_ended) { return {"run", "capture", has_ended ? "ended" : "stopped"}; }

RecordOptions resumed_options(RecordOptions asked, const Run& earlier) {
  if (earlier.regions.empty()) {
    throw InputError(
        fmt::format("{} has no regions, so there is no recording to resume.", asked.output.string()));
  }
  const std::string command = earlier.fact("run", "command").value_or("");
  if (!asked.command.empty() && shareable_command(command_text(asked.command)) != command) {
    throw InputError(fmt::format(
        "{} is a recording of `{}`. Resume it with that command or with none, or choose another run with -o.",
        asked.output.string(), command));
  }
  const std::string providers = earlier.fact("run", "providers").value_or("");
  if (asked.providers.empty()) {
    for (const std::string_view name : split_words(providers)) asked.providers.emplace_back(name);
  }
  asked.all_sizes |= earlier.fact("run", "all sizes").has_value();
  asked.counters |= earlier.fact("run", "counters").has_value();
  asked.configs |= earlier.fact("run", "configs").has_value();
  if (const auto python = earlier.fact("run", kInterpreterFact); python && access(python->c_str(), X_OK) == 0)
    asked.python = *python;
  return asked;
}

bool was_capture_stopped(const Run& earlier) {
  const Fact stopped = capture_fact(false);
  return earlier.fact(stopped.section, stopped.name) == stopped.value;
}

bool lacks_whole_step(const Run& earlier) {
  const Fact unfinished = whole_step_fact(false);
  return earlier.fact(unfinished.section, unfinished.name) == unfinished.value;
}

std::vector<std::string> untimed_providers(const Run& earlier, const Region& region,
                                           std::vector<std::string> providers) {
  for (const Measurement* measurement : earlier.measurements_of(region)) {
    if (measurement->ok()) std::erase(providers, measurement->provider);
  }
  return providers;
}

void fit_to_earlier(const Run& earlier, Run& addition) {
  check_same_devices(earlier, addition);
  check_same_compilers(earlier, addition);
  std::erase_if(addition.problems, [&](const Problem& problem) {
    return std::ranges::count(earlier.problems, problem.message, &Problem::message) > 0;
  });
  for (const Measurement& measurement : addition.measurements) {
    const auto is_rival = [&](const Measurement& known) {
      return known.region == measurement.region && known.ok();
    };
    if (!measurement.ok() || std::ranges::none_of(earlier.measurements, is_rival)) continue;
    addition.problems.push_back(warning(
        "timed apart",
        fmt::format("{} on region {} was timed by --resume, and not beside the other providers. If the "
                    "machine's speed changed in between, so did the ratio. Record anew before you report it.",
                    measurement.provider, measurement.region)));
  }
}

}  // namespace fusescope
