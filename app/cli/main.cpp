#include <fmt/format.h>

#include <CLI/CLI.hpp>
#include <iostream>

#include "app/cli/commands.h"
#include "app/cli/installation.h"
#include "app/cli/subcommands.h"
#include "core/analysis/views.h"
#include "core/model/error.h"

namespace fusescope::cli {
namespace {

constexpr int kBadInput = 2;
constexpr int kNothingMeasured = 3;

struct MainArguments {
  RecordOptions record;
  std::string output;
  std::string captured;
  std::string reference;
  std::string run;
  std::string baseline;
  std::string view = "regions";
  std::string format = "table";
};

void add_record(CLI::App& app, MainArguments& arguments) {
  RecordOptions& options = arguments.record;
  CLI::App* command =
      app.add_subcommand("record", "Cut a script into fusion regions and time each under every provider");
  // All that follows the script's name belongs to the script.
  command->positionals_at_end();
  command->add_option("-o,--output", arguments.output, "The run to write [default: SCRIPT.fusescope]");
  CLI::Option* force =
      command->add_flag("--force", options.replace, "Replace an existing run, once capture has succeeded");
  command
      ->add_flag("--resume", options.resume,
                 "Measure what an existing run lacks. This executes the source that is stored in it.")
      ->excludes(force);
  command->add_option("--regions", options.regions, "Who cuts the regions")
      ->check(CLI::IsMember({"auto", "thunder", "fx", "nvfuser"}))
      ->capture_default_str();
  command
      ->add_option("--providers", options.providers,
                   "Any of nvfuser, inductor, inductor:max-autotune and eager")
      ->delimiter(',')
      ->allow_extra_args(false);
  command->add_option("--steps", options.steps, "Stop the script after this many steps")
      ->check(CLI::Range(1, 1'000'000))
      ->capture_default_str();
  command->add_option("--reference", arguments.reference,
                      "A function of the script, or MODULE:FUNCTION, to check nvFuser definitions against");
  command->add_flag("--counters", options.counters,
                    "Measure each GPU kernel's DRAM bytes with hardware counters");
  command->add_flag("--configs", options.configs, "Time every autotuning candidate of each Triton kernel");
  command->add_flag("!--no-whole-step", options.whole_step, "Do not time the whole step under each compiler");
  command->add_flag("--candidates", options.candidates,
                    "Also time the step under max-autotune and reduce-overhead, for `plan`. This is slow.");
  add_worker_options(*command, options);
  command->add_flag("!--no-overlap", options.overlap,
                    "Start workers only after the script, which then has all the memory");
  command->add_option("--captured", arguments.captured)->group("");  // For fusescope.record()
  command->add_option("command", options.command, "SCRIPT.py or a command, and its arguments");
  command->callback([&] {
    options.output = arguments.output;
    if (!arguments.captured.empty()) options.captured = arguments.captured;
    if (!arguments.reference.empty()) options.reference = arguments.reference;
    record_command(options, options.captured.has_value());
  });
}

void add_show(CLI::App& app, MainArguments& arguments) {
  CLI::App* command = app.add_subcommand("show", "Print a view of a run");
  command->add_option("run", arguments.run, "The run file")->required();
  command->add_option("view", arguments.view, fmt::format("One of {}", fmt::join(view_names(), ", ")))
      ->capture_default_str();
  command->add_option("--format", arguments.format, "csv and json have every key")
      ->check(CLI::IsMember({"table", "csv", "json"}))
      ->capture_default_str();
  command->callback([&] { show_command(arguments.run, arguments.view, arguments.format); });
}

void add_report(CLI::App& app, MainArguments& arguments) {
  CLI::App* command = app.add_subcommand("report", "Write a run as one self-contained HTML file");
  command->add_option("run", arguments.run, "The run file")->required();
  command->add_option("-o,--output", arguments.output, "The file to write [default: RUN.html]");
  command->add_option("--baseline", arguments.baseline, "An earlier run to compare with");
  command->callback([&] { report_command(arguments.run, arguments.output, arguments.baseline); });
}

int run(int argc, char** argv) {
  // The app has its own options and help.
  if (argc > 1 && std::string_view(argv[1]) == "gui") gui_command({argv + 2, argv + argc});

  CLI::App app("Times the fusion regions of a PyTorch script under nvFuser, torch.compile and eager.",
               "fusescope");
  app.set_version_flag("--version", "fusescope " FUSESCOPE_VERSION);
  app.require_subcommand(1);
  MainArguments arguments;
  add_record(app, arguments);
  add_sweep(app);
  add_host(app);
  add_import(app);
  add_acting_commands(app);
  add_show(app, arguments);
  add_report(app, arguments);
  app.add_subcommand("gui", "Open a run in the desktop app");
  app.add_subcommand("doctor", "Say what is installed, what works, and how to fix the rest")
      ->callback(doctor_command);
  try {
    app.parse(argc, argv);
  } catch (const CLI::RuntimeError& error) {
    return error.get_exit_code();
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : kBadInput;
  }
  return 0;
}

}  // namespace

void add_worker_options(CLI::App& command, WorkerOptions& options, bool has_workers) {
  options.python = python_executable();
  options.package = package_folder();
  if (has_workers)
    command.add_option("--workers", options.workers, "Compiling processes [default: by cores and memory]")
        ->check(CLI::Range(1, 64));
  command.add_option("--timeout", options.timeout_s, "Seconds after which a provider counts as hung")
      ->check(CLI::PositiveNumber)
      ->capture_default_str();
}

}  // namespace fusescope::cli

int main(int argc, char** argv) {
  try {
    return fusescope::cli::run(argc, argv);
  } catch (const std::exception& error) {
    std::cerr << "fusescope: " << error.what() << '\n';
    const bool is_bad_input = dynamic_cast<const fusescope::InputError*>(&error) != nullptr;
    return is_bad_input ? fusescope::cli::kBadInput : fusescope::cli::kNothingMeasured;
  }
}
