#include <CLI/CLI.hpp>
#include <iostream>

#include "app/cli/commands.h"
#include "app/cli/installation.h"
#include "app/cli/progress_bar.h"
#include "app/cli/subcommands.h"
#include "core/model/error.h"
#include "core/regions/host/host_timing.h"
#include "core/regions/record/recorder.h"
#include "core/report/text.h"
#include "core/store/reader.h"
#include "core/views/host_tables.h"

namespace fusescope::cli {
namespace {

struct HostArguments {
  HostOptions options;
  bool example = false;
  bool replace = false;
};

void record_example(HostArguments& arguments) {
  RecordOptions options;
  static_cast<WorkerOptions&>(options) = arguments.options;
  options.command = {(package_folder() / "resources" / "examples" / "many_segments.py").string(), "--once"};
  options.output = arguments.options.run.empty() ? "many_segments.fusescope" : arguments.options.run;
  options.replace = arguments.replace;
  options.regions = "nvfuser";
  options.reference = "reference";
  arguments.options.run = record(options, ProgressBar().observer());
  if (arguments.options.sizes.empty()) arguments.options.sizes = "7,9,11";
}

void host_command(HostArguments& arguments) {
  HostOptions& options = arguments.options;
  if (arguments.example) record_example(arguments);
  if (options.run.empty()) throw InputError("Name a run, or use --example.");
  time_host(options, ProgressBar().observer());
  const Run run = read_run(options.run);
  const Table totals = with_names_first(host_totals(run), run);
  std::cout << table_text(options.region.empty() ? totals
                                                 : totals.where("region", run.region(options.region).id))
            << std::flush;
  print_saved(options.run, "host");
}

}  // namespace

void add_host(CLI::App& app) {
  const auto arguments = std::make_shared<HostArguments>();
  HostOptions& options = arguments->options;
  CLI::App* command =
      app.add_subcommand("host", "Time the compilers' host work: first call, later calls and a new size");
  command->footer("This executes the source that the run holds, and adds to the run.");
  command->add_option("run", options.run, "The run file");
  command->add_option("region", options.region, "The id of one region, or its start [default: all]");
  add_list_option(*command, "--providers", options.providers, "Only these compilers");
  command->add_option("--dim", options.dimension, "The dimension to vary [default: the first that can]");
  command->add_option("--sizes", options.sizes, "The new sizes [default: half the recorded one]");
  command->add_option("--repeats", options.repeats, "How often to compile")
      ->check(CLI::Range(1, 1000))
      ->capture_default_str();
  CLI::Option* example =
      command->add_flag("--example", arguments->example,
                        "First record the fusion of twelve segments, into RUN or many_segments.fusescope");
  command->add_flag("--force", arguments->replace, "Let the example replace an existing run")->needs(example);
  add_worker_options(*command, options, false);
  command->callback([arguments] { host_command(*arguments); });
}

}  // namespace fusescope::cli
