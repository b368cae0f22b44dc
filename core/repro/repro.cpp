#include "core/repro/repro.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <thread>

#include "core/model/error.h"
#include "core/pages/file_stem.h"
#include "core/pages/segment_drawing.h"
#include "core/report/svg.h"
#include "core/repro/repro_parts.h"
#include "core/system/process.h"
#include "core/system/temporary_folder.h"

namespace fusescope {
namespace {

namespace fs = std::filesystem;

void write_partition(const Run& run, const SegmentGraph& graph, const fs::path& folder,
                     const Replacing& replacing) {
  std::string code;
  std::string expressions;
  std::string extension;
  for (const Segment& segment : graph.segments) {
    if (segment.code)
      extension = segment.language == "python" ? ".py" : segment.language == "cuda" ? ".cu" : ".cpp";
    if (segment.code) code += *segment.code + "\n\n";
    expressions += segment_text({&graph, &segment}) + "\n" + segment.expressions.value_or("") + "\n";
  }
  const std::string stem = file_stem(graph.provider);
  if (!code.empty()) OutputFile{folder / (stem + "_kernels" + extension)}.write(code, replacing);
  OutputFile{folder / (stem + "_segments.txt")}.write(expressions, replacing);
  try {
    OutputFile{folder / (stem + "_segments.svg")}.write(
        drawing_svg(segment_drawings({graph_figures(run, graph)}).front()), replacing);
  } catch (const InputError&) {
    throw;
  } catch (const Error&) {
    return;  // Without Graphviz, the text has to do.
  }
}

// The script rewrites its results after each provider, so a crash leaves those before it.
std::string replay(const Comparison& comparison, const fs::path& script, const ReproOptions& options,
                   const std::function<bool()>& wants_stop) {
  const TemporaryFolder scratch;
  const fs::path results = scratch.path() / "results.json";
  const Descriptor nothing(open("/dev/null", O_RDWR | O_CLOEXEC));
  Process process(
      {options.python, script, "--json", results}, current_environment(),
      {{STDIN_FILENO, nothing.get()}, {STDOUT_FILENO, nothing.get()}, {STDERR_FILENO, nothing.get()}});
  const auto start = std::chrono::steady_clock::now();
  while (!process.poll() &&
         std::chrono::steady_clock::now() - start < std::chrono::duration<double>(options.timeout_s)) {
    if (wants_stop()) return "Not confirmed: its check was stopped.";
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
  }
  if (!process.poll()) {
    return fmt::format(
        "Not confirmed: its check was stopped after {:g} s. If it is only slow, raise --timeout.",
        options.timeout_s);
  }
  const ProcessExit exit = process.kill();
  const Json replayed = Json::parse(std::ifstream(results), nullptr, false);
  if (!replayed.is_object())
    return fmt::format(
        "Not confirmed: this machine cannot run it. {} ended with {} before any provider ran; it needs "
        "torch.",
        options.python, exit.description);
  if (replayed.contains("unavailable"))
    return "Not confirmed: this machine cannot run it, since " + replayed["unavailable"].get<std::string>() +
           ".";
  return confirmation(comparison, replayed);
}

}  // namespace

std::string write_repro(const Run& run, const Region& region, const fs::path& folder,
                        const ReproOptions& options, const std::function<bool()>& wants_stop) {
  // The user's own kernels are not in the run, so no script could call them.
  Run ours{.devices = run.devices, .copies = run.copies};
  for (const Measurement* measurement : run.measurements_of(region)) {
    if (find_provider(measurement->provider) != nullptr) ours.measurements.push_back(*measurement);
  }
  const Comparison comparison = compare(ours, region);
  if (comparison.measurements.empty())
    throw InputError("Region " + region.id + " was never measured. `fusescope replay RUN " + region.id +
                     " -o NEW` measures it.");
  const std::string script = repro_script(comparison);
  std::error_code ignored;
  const Replacing& replacing = options.replacing;
  if (!replacing.force && fs::exists(folder, ignored) && !fs::is_empty(folder, ignored)) {
    throw InputError(fmt::format(
        "{} is not empty. Choose another folder with -o, or write into it with --force.", folder.string()));
  }
  make_folder(folder);
  OutputFile{folder / "repro.py"}.write(script, replacing);
  // People edit this one, so it is never replaced.
  if (const auto start = kernel_script(region); start && !fs::exists(folder / "kernel.py", ignored))
    OutputFile{folder / "kernel.py"}.write(*start, replacing);
  for (const Measurement* measurement : comparison.measurements) {
    if (measurement->error)
      OutputFile{folder / (file_stem(measurement->provider) + "_error.txt")}.write(*measurement->error,
                                                                                   replacing);
  }
  std::string versions;
  for (const Fact& fact : run.facts) {
    if (fact.section == "version" || fact.section == "machine")
      versions += fact.name + " " + fact.value + "\n";
  }
  OutputFile{folder / "versions.txt"}.write(versions, replacing);
  for (const SegmentGraph& graph : run.graphs) {
    if (graph.region == region.id) write_partition(run, graph, folder, replacing);
  }
  std::string verdict = replay(comparison, fs::absolute(folder / "repro.py"), options, wants_stop);
  OutputFile{folder / "issue.md"}.write(issue_text(run, comparison, verdict), replacing);
  return verdict;
}

std::vector<const Region*> losing_regions(const Run& run) {
  std::vector<const Region*> regions;
  for (const Comparison& comparison : compare_regions(run)) {
    const auto has_failed = [](const Measurement* entry) {
      return entry->status.has_failed() && entry->provider != kEager;
    };
    if ((comparison.verdict && comparison.verdict->word == Ruling::kSlower) ||
        std::ranges::any_of(comparison.measurements, has_failed))
      regions.push_back(comparison.region);
  }
  return regions;
}

}  // namespace fusescope
