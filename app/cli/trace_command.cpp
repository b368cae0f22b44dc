#include <fmt/core.h>

#include <CLI/CLI.hpp>
#include <iostream>

#include "app/cli/commands.h"
#include "app/cli/installation.h"
#include "app/cli/progress_bar.h"
#include "app/cli/subcommands.h"
#include "core/launch/tracing.h"
#include "core/report/text.h"
#include "core/store/reader.h"
#include "core/system/output_file.h"

namespace fusescope::cli {
namespace {

struct TraceArguments : ScriptOptions {
  std::filesystem::path output;
  bool replace = false;
  int steps = kUnlimitedSteps;
};

void trace_command(TraceArguments options) {
  if (options.output.empty()) options.output = default_output(options.command);
  refuse_input_as_output(options.output, {options.command.begin(), options.command.end()});
  trace_script(options, options.steps, options.output, options.replace, ProgressBar().observer());
  const Run run = read_run(options.output);
  std::cout << summary_text(run) << std::flush;
  print_caveats(run, options.output);
  std::cerr << fmt::format(
      "Saved {0}. `fusescope show {0} findings` has more, as do phases, ops and modules.\n",
      options.output.string());
  print_written(run.written, options.output);
}

}  // namespace

void add_trace(CLI::App& app) {
  const auto arguments = std::make_shared<TraceArguments>();
  TraceArguments& options = *arguments;
  options.python = python_executable();
  options.package = package_folder();
  CLI::App* command = app.add_subcommand("trace", "Measure a script's real step, and name what slows it");
  // All that follows the script's name belongs to the script.
  command->positionals_at_end();
  command->add_option("-o,--output", arguments->output, "The run to write [default: SCRIPT.fusescope]");
  command->add_flag("--force", options.replace, "Replace an existing run");
  command->add_option("--steps", options.steps, "Stop the script after this many steps at the latest")
      ->check(CLI::Range(1, kUnlimitedSteps));
  add_keep_writes_option(*command, options);
  command->add_option("command", options.command, "SCRIPT.py or a command, and its arguments");
  command->callback([arguments] { trace_command(*arguments); });
}

}  // namespace fusescope::cli
