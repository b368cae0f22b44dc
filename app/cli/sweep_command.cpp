#include <CLI/CLI.hpp>
#include <iostream>

#include "app/cli/commands.h"
#include "app/cli/progress_bar.h"
#include "app/cli/subcommands.h"
#include "core/model/error.h"
#include "core/regions/cut/resize.h"
#include "core/regions/sweep/size_list.h"
#include "core/regions/sweep/sweeps.h"
#include "core/report/sweep_files.h"
#include "core/store/reader.h"
#include "core/views/plain_text.h"

namespace fusescope::cli {
namespace {

struct SweepArguments {
  CopySweepOptions options;
  std::string subject;
  std::string region;
  std::string output = "copy.fusescope";
  std::string folder;
  std::int64_t dimension = 0;
};

void refuse_options(const CLI::App& command, std::initializer_list<const char*> names,
                    const std::string& owner) {
  for (const char* name : names) {
    if (command.count(name) > 0)
      throw InputError(std::string(name) + " belongs to `fusescope sweep " + owner + "`.");
  }
}

// Empty if the dimensions were listed instead.
std::optional<std::string> measure(const CLI::App& command, SweepArguments& arguments) {
  CopySweepOptions& options = arguments.options;
  ProgressBar bar("sizes");
  if (arguments.subject == "copy") {
    refuse_options(command, {"region", "--dim", "--workers", "--provider"}, "RUN REGION");
    options.run = arguments.output;
    if (command.count("--sizes") == 0) options.sizes = "2^12..2^31";
    return sweep_copy(options, bar.observer());
  }
  if (arguments.region.empty())
    throw InputError("Write `fusescope sweep copy`, or `fusescope sweep RUN REGION`.");
  refuse_options(command, {"--output", "--dtype", "--device", "--add"}, "copy");
  if (options.replace && arguments.folder.empty())
    throw InputError("--force belongs to `fusescope sweep copy`, and to --save.");
  options.run = arguments.subject;
  if (command.count("--dim") > 0)
    return sweep_region(options, arguments.region, arguments.dimension, bar.observer());
  const std::string list =
      dimensions_text(dimensions_of(definition_of(read_run(options.run).region(arguments.region))));
  if (command.count("--sizes") > 0) throw InputError("Say with --dim what the sizes are of:\n" + list);
  std::cout << printable_lines(list) << '\n';
  return std::nullopt;
}

// Those that are known before anything is measured.
std::vector<std::string> foreseen_names(const SweepArguments& arguments) {
  if (arguments.subject != "copy") return sweep_names(read_run(arguments.subject));
  return arguments.options.add ? sweep_names(read_run(arguments.output))
                               : std::vector{"copy " + arguments.options.dtype};
}

void sweep_command(const CLI::App& command, SweepArguments& arguments) {
  const Replacing replacing{arguments.options.replace};
  if (!arguments.folder.empty()) prepare_sweep_folder(foreseen_names(arguments), arguments.folder, replacing);
  const std::optional<std::string> name = measure(command, arguments);
  if (!name) return;
  const Run run = read_run(arguments.options.run);
  for (const Sweep& sweep : run.sweeps) {
    if (sweep.name == name) std::cout << sweep_text(run, sweep) << std::flush;
  }
  if (!arguments.folder.empty()) save_sweep(run, arguments.folder, replacing);
  print_saved(arguments.options.run, "sweeps");
}

}  // namespace

void add_sweep(CLI::App& app) {
  const auto arguments = std::make_shared<SweepArguments>();
  CopySweepOptions& options = arguments->options;
  CLI::App* command = app.add_subcommand("sweep", "Time a plain copy, or a recorded region, at many sizes");
  command->footer("Sweeping a region executes the source that the run holds, and adds to the run.");
  command->add_option("subject", arguments->subject, "`copy`, or a run")->required();
  command->add_option("region", arguments->region, "The id of a region of the run, or its start");
  command->add_option("--dim", arguments->dimension,
                      "The region's dimension to vary. Without it, they are listed.");
  command->add_option("--sizes", options.sizes,
                      std::string(kSizeListForms) + " [default for copy: 2^12..2^31]");
  command->add_option("--cache", options.cache, "cold, warm or both")->capture_default_str();
  add_list_option(*command, "--providers", options.providers, "Only these");
  add_own_provider_option(*command, options.own_providers);
  command->add_option("--save", arguments->folder, "A folder for CSV files, plots and the report");
  command->add_option("-o,--output", arguments->output, "copy: the run to write")->capture_default_str();
  command->add_option("--dtype", options.dtype, "copy: float16, float32, bfloat16, int32 or int64")
      ->capture_default_str();
  command->add_option("--device", options.device, "copy: cpu or cuda:INDEX [default: the first GPU, if any]");
  CLI::Option* force = command->add_flag(
      "--force", options.replace, "Let --save replace files of others. copy: replace an existing run.");
  command->add_flag("--add", options.add, "copy: add to an existing run")->excludes(force);
  add_worker_options(*command, options);
  command->callback([command, arguments] { sweep_command(*command, *arguments); });
}

}  // namespace fusescope::cli
