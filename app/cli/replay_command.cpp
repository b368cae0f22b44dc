#include <CLI/CLI.hpp>
#include <algorithm>
#include <iostream>

#include "app/cli/commands.h"
#include "app/cli/progress_bar.h"
#include "app/cli/subcommands.h"
#include "core/model/error.h"
#include "core/model/strings.h"
#include "core/regions/record/providers.h"
#include "core/regions/record/replay.h"
#include "core/report/text.h"
#include "core/store/reader.h"
#include "core/system/shell.h"

namespace fusescope::cli {
namespace {

// Someone who races a kernel must not take its rivals' times for success.
void check_own_providers(const Run& run, const std::vector<OwnProvider>& all) {
  for (const OwnProvider& own : all) {
    std::optional<Status> lack;
    bool has_times = false;
    for (const Measurement& measurement : run.measurements) {
      if (measurement.provider != own.name) continue;
      has_times |= measurement.ok();
      if (!lack || lack->is_skipped()) lack = measurement.status;
    }
    if (!has_times && run.is_complete())
      throw MeasureError(own.name +
                         " got no time: " + (lack ? lack->text() : "no region has ops to check it against"));
  }
}

void replay_command(const ReplayOptions& options) {
  replay(options, ProgressBar().observer());
  const Run run = read_run(options.output);
  std::cout << ranking_text(run) << std::flush;
  for (const Fact& fact : run.facts) {
    if (fact.section == "differs") print_remark(fact.name + " is " + fact.value + ".");
  }
  print_caveats(run, options.output);
  print_saved(options.output, "compare");
  print_remark("`fusescope diff " + shell_word(options.run) + " " + shell_word(options.output) +
               "` compares the two.");
  check_own_providers(run, options.own_providers);
}

}  // namespace

void add_own_provider_option(CLI::App& command, std::vector<OwnProvider>& own) {
  command
      .add_option_function<std::vector<std::string>>(
          "--provider", [&own](const auto& texts) { own = parse_own_providers(texts); },
          "Add your own kernel. `fusescope repro` writes a file to start from.")
      ->type_name("NAME=FILE.py:FUNCTION")
      ->allow_extra_args(false);
}

void add_replay(CLI::App& app) {
  const auto arguments = std::make_shared<ReplayOptions>();
  ReplayOptions& options = *arguments;
  CLI::App* command = app.add_subcommand("replay", "Time a run's regions again, without its script");
  command->footer("Replaying executes the source that the run holds.");
  command->add_option("run", options.run, "A recorded run")->required();
  command->add_option("regions", options.regions, "Ids of regions or of families [default: all]");
  command->add_option("-o,--output", options.output, "The run to write")->required();
  CLI::Option* force = command->add_flag("--force", options.replace, "Replace an existing run");
  command->add_flag("--resume", options.resume, "Measure only what the output lacks")->excludes(force);
  add_list_option(*command, "--providers", options.providers,
                  "Any of " + joined(region_providers(), ", ") + " [default: those of the run]");
  add_own_provider_option(*command, options.own_providers);
  command->add_option("--device", options.device,
                      "cuda:INDEX, for regions that were recorded on another GPU");
  add_measuring_flags(*command, options.all_sizes, options.counters, options.configs);
  add_worker_options(*command, options);
  command->callback([arguments] { replay_command(*arguments); });
}

}  // namespace fusescope::cli
