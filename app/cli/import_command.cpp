#include <malloc.h>

#include <CLI/CLI.hpp>
#include <iostream>

#include "app/cli/commands.h"
#include "app/cli/progress_bar.h"
#include "app/cli/subcommands.h"
#include "core/import/import.h"
#include "core/report/text.h"
#include "core/store/writer.h"
#include "core/system/output_file.h"

namespace fusescope::cli {
namespace {

struct ImportArguments {
  std::vector<std::string> files;
  std::string output;
  std::optional<std::string> unit;
  std::string decimal;
  std::vector<std::string> axes;
  bool replace = false;
};

// Once glibc has seen a large block freed, it keeps freed blocks of up to 32 MB. The working memory of each
// stage of an import would then add to the peak of the next.
void give_back_large_blocks() {
  constexpr int kLargeBlockBytes = 1'000'000;
  mallopt(M_MMAP_THRESHOLD, kLargeBlockBytes);
}

void import_command(const ImportArguments& arguments) {
  give_back_large_blocks();
  const std::vector<std::filesystem::path> paths(arguments.files.begin(), arguments.files.end());
  std::filesystem::path stem = paths.front().filename();
  if (stem.extension() == ".gz" || stem.extension() == ".zst") stem.replace_extension();
  const std::filesystem::path output = arguments.output.empty() ? stem.replace_extension(".fusescope")
                                                                : std::filesystem::path(arguments.output);
  check_run_destination(output, arguments.replace);
  refuse_input_as_output(output, paths);
  Run run;
  {
    ProgressBar bar;
    ImportOptions options = bar.import_options();
    options.unit = arguments.unit;
    if (!arguments.decimal.empty()) options.decimal = arguments.decimal == "point" ? '.' : ',';
    options.axes = arguments.axes;
    run = import_files(paths, options);
  }
  const RunWriter writer(output, arguments.replace, run);
  std::cout << contents_text(run) << summary_text(run) << std::flush;
  print_caveats(run, output);
  print_saved(output);
}

}  // namespace

void add_import(CLI::App& app) {
  const auto arguments = std::make_shared<ImportArguments>();
  CLI::App* command = app.add_subcommand(
      "import", "Make a run of traces, logs and tables that other tools wrote, or merge runs");
  command->add_option("files", arguments->files, "Plain, .gz or .zst. Their content tells their format.")
      ->required();
  command->add_option("-o,--output", arguments->output, "The run to write [default: FILE.fusescope]");
  command->add_flag("--force", arguments->replace, "Replace an existing run");
  command->add_option("--unit", arguments->unit,
                      "Of the values in tables that do not name theirs, such as ms or GB/s");
  command->add_option("--decimal", arguments->decimal, "The decimal mark, for tables that leave it in doubt")
      ->check(CLI::IsMember({"point", "comma"}));
  add_list_option(*command, "--axes", arguments->axes,
                  "The columns of a table that hold sizes, and not results");
  command->callback([arguments] { import_command(*arguments); });
}

}  // namespace fusescope::cli
