#include "core/repro/repro_parts.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "core/model/strings.h"
#include "core/ops/kernel_label.h"
#include "core/pages/file_stem.h"
#include "core/pages/results.h"
#include "core/regions/compare/causes.h"
#include "core/regions/cut/definition.h"
#include "core/regions/cut/given_noise.h"
#include "core/regions/cut/source.h"
#include "core/report/text.h"
#include "core/views/table.h"
#include "embedded/check_py.h"
#include "embedded/inductor_draws_py.h"
#include "embedded/inputs_py.h"
#include "embedded/repro_main_py.h"

namespace fusescope {
namespace {

constexpr double kTimeTolerance = 0.1;

// The package's own modules, as parts of one file.
std::string without_own_imports(std::string_view module) {
  std::string text;
  for (const std::string_view line : split(module, '\n')) {
    if (!line.starts_with("from fusescope")) text.append(line) += '\n';
  }
  return text;
}

Json script_definition(const RegionDefinition& definition) {
  Json json = definition;
  std::set<std::int64_t> written;
  bool is_random = false;
  const Layouts layouts = layouts_of(definition);
  for (const Op& op : definition.aten.value_or(Program{}).ops) {
    is_random |= op.random;
    for (const std::string& name : op.mutates) written.insert(layouts.at(name).storage);
  }
  for (const char* program : {"aten", "nvfuser"}) {
    if (!json[program].is_null()) json[program] = {{"arguments", json[program]["arguments"]}};
  }
  json.update({{"written_storages", written}, {"is_random", is_random}});
  return json;
}

// A JSON string is a Python string too.
std::string python_literal(const Json& value) {
  return "json.loads(" + Json(json_text(value)).dump(-1, ' ', true) + ")";
}

// Wrong values of a random region show only where all providers have the same random numbers.
std::string twin_source(const Comparison& comparison) {
  const bool has_wrong_values = std::ranges::any_of(comparison.measurements, [](const Measurement* each) {
    return each->status.kind == Status::Kind::kWrongValues;
  });
  const auto twin = has_wrong_values ? with_given_noise(*comparison.region) : std::nullopt;
  if (!twin) return "TWIN = None";
  const RegionSource source = source_of(*twin);
  const auto renamed = [](std::string function) {
    return function.insert(function.find('('), "_with_noise");
  };
  return fmt::format("\n\n# The same, with its random numbers as inputs.\n{}\n\n{}\n\nTWIN = {}",
                     renamed(*source.aten), source.nvfuser ? renamed(*source.nvfuser) : "",
                     python_literal(script_definition(*twin)));
}

// Markdown takes nothing for markup inside a fence that is longer than any run of backticks within.
std::string fenced(const std::string& text) {
  std::string fence = "```";
  while (contains(text, fence)) fence += '`';
  return fence + "\n" + text + (text.ends_with('\n') ? "" : "\n") + fence + "\n";
}

std::multiset<std::string> kernel_labels(const Measurement& measurement) {
  std::multiset<std::string> labels;
  for (const Kernel& kernel : measurement.kernels) {
    if (kernel.kind == "kernel") labels.insert(kernel_label(kernel.name));
  }
  return labels;
}

// Empty if the replay is like the run.
std::string difference(const Measurement& recorded, const Json& replayed, bool is_cpu, bool compares_times) {
  const Status status = replayed.at("status");
  if (!recorded.ok()) return status.ok() ? "does not fail here" : "";
  if (!status.ok()) return "fails here (" + status.text() + ")";
  if (!compares_times) return "";
  std::multiset<std::string> labels;
  for (const std::string name : replayed.at("kernels")) labels.insert(kernel_label(name));
  if (!is_cpu && labels != kernel_labels(recorded))
    return fmt::format("launches other kernels ({} against {})", labels.size(),
                       kernel_labels(recorded).size());
  const double recorded_us = median_us(recorded, is_cpu ? kWall : kCold).value_or(0);
  const double replayed_us = replayed.at("time_us");
  if (std::abs(replayed_us - recorded_us) <= kTimeTolerance * recorded_us) return "";
  return fmt::format("takes {} against {} in the run", time_text(replayed_us), time_text(recorded_us));
}

std::string figures_table(const Comparison& comparison) {
  std::string text =
      "| Provider | Device us, cold | Device us, warm | Wall us | Kernels |\n|---|--:|--:|--:|--:|\n";
  for (const Measurement* measurement : comparison.measurements) {
    const auto us = [&](std::string_view kind) {
      return median_us(*measurement, kind) ? display_text(*median_us(*measurement, kind), Unit::kMicroseconds)
                                           : "-";
    };
    text +=
        fmt::format("| {} | {} | {} | {} | {} |\n", measurement->provider, us(kCold), us(kWarm), us(kWall),
                    measurement->ok() ? std::to_string(measurement->kernels.size()) : "failed");
  }
  return text;
}

std::string title_of(const Comparison& comparison) {
  for (const Measurement* measurement : comparison.measurements) {
    if (!measurement->ok())
      return measurement->provider +
             (measurement->status.kind == Status::Kind::kWrongValues ? " gives wrong values" : " fails");
  }
  if (!comparison.verdict || !comparison.verdict->ratio)
    return "Timings of " + comparison.subject.value_or("no provider");
  return fmt::format("{} takes {:.2f} times as long as {}", *comparison.subject, *comparison.verdict->ratio,
                     *comparison.rival);
}

}  // namespace

std::string repro_script(const Comparison& comparison) {
  const RegionDefinition definition = definition_of(*comparison.region);
  const RegionSource source = source_of(definition);
  Json providers = Json::array();
  for (const Measurement* measurement : comparison.measurements) providers.push_back(measurement->provider);
  return fmt::format(
      "\"\"\"Checks and times one fusion region under each provider: python repro.py [--json "
      "FILE | --once PROVIDER]\"\"\"\n\nimport json\n\nimport torch\n\n\n"
      "{}\n\n{}\n\nPROVIDERS = {}\nDEFINITION = {}\ndevice = torch.device(DEFINITION[\"device\"])\nJson = "
      "dict\n{}\n\n# What follows is the same in every repro.\n{}\n{}\n{}\n{}",
      source.aten.value_or(""), source.nvfuser.value_or(""), providers.dump(-1, ' ', true),
      python_literal(script_definition(definition)), twin_source(comparison),
      without_own_imports(embedded::kInputsPy), without_own_imports(embedded::kCheckPy),
      embedded::kInductorDrawsPy, embedded::kReproMainPy);
}

std::optional<std::string> kernel_script(const Region& region) {
  const RegionDefinition definition = definition_of(region);
  if (!definition.aten) return std::nullopt;
  std::string results;
  for (const Value& output : definition.aten->outputs)
    results += fmt::format("#   {}: {}\n", output.name, output.tensor ? output.tensor->text() : "a number");
  return fmt::format(
      "\"\"\"Replace the body of `region` with your own kernel, and race it:\n\n"
      "    fusescope replay RUN {} -o mine.fusescope --provider mine=kernel.py:region\n\"\"\"\n\n"
      "import torch\n\ndevice = torch.device({})\n\n\n# It must return, in this order:\n{}{}",
      file_stem(region.id), json_text(definition.device), results, *source_of(definition).aten);
}

std::string confirmation(const Comparison& comparison, const Json& replayed) {
  std::vector<std::string> differences;
  std::vector<std::string> times;
  const bool is_cpu = comparison.region->device == "cpu";
  // The report of a failure claims nothing about times.
  const bool compares_times = std::ranges::none_of(
      comparison.measurements, [](const Measurement* each) { return each->status.has_failed(); });
  for (const Measurement* measurement : comparison.measurements) {
    const Json result = replayed.value(measurement->provider, Json{{"status", "the script died"}});
    const std::string text = difference(*measurement, result, is_cpu, compares_times);
    if (!text.empty()) differences.push_back(measurement->provider + " " + text);
    times.push_back(measurement->provider +
                    (result.contains("time_us") ? " takes " + time_text(result["time_us"]) : " fails again"));
  }
  if (!differences.empty())
    return printable("Not confirmed: in a fresh process, " + joined(differences, "; ") + ".");
  if (!compares_times) return "Confirmed in a fresh process: " + joined(times, ", ") + ".";
  return fmt::format("Confirmed in a fresh process, with {}times within 10%: {}.",
                     is_cpu ? "" : "the same kernels and ", joined(times, ", "));
}

std::string issue_text(const Run& run, const Comparison& comparison, const std::string& confirmation) {
  const Region& region = *comparison.region;
  std::string text = fmt::format("# {} on a {} region of {}\n\n{}\n", title_of(comparison), region.direction,
                                 counted(std::ssize(region.ops), "op"), figures_table(comparison));
  if (const auto cause = cause_of(run, comparison))
    text += fmt::format("Cause: {}. The verdict is `{}`.\n\n", *cause, name_of(comparison.verdict->word));
  if (region.origin == "thunder")
    text +=
        "Thunder cut this region. Inductor and eager get its decomposed ops, which eager runs one by "
        "one.\n\n";
  text +=
      "Device time is the median sum of a call's kernels, from CUPTI; on the CPU, the call's duration. Cold "
      "follows a flush of the cache.\n\n"
      "## To reproduce\n\nRun `python repro.py`. It rebuilds the inputs with their strides and aliasing, "
      "checks the outputs against eager, and times each provider.\n\n";
  text += fenced(confirmation) + "\n## The region\n\n";
  std::string details = "Ops: " + display_text(region.ops, Unit::kText) + "\n";
  for (const SourceLine& line : region.source) details += place_text(line) + "  " + line.text + "\n";
  for (const Measurement* measurement : comparison.measurements) {
    if (!measurement->ok()) details += measurement->provider + ": " + measurement->status.text() + "\n";
  }
  const std::string environment =
      (comparison.device == nullptr ? "" : comparison.device->name + "\n") + versions_text(run, "\n") + "\n";
  return text + fenced(details) + "\n## Environment\n\n" + fenced(environment) +
         "\n`versions.txt` has the rest. The generated code and the segment graphs lie beside this file.\n";
}

}  // namespace fusescope
