#include <fmt/core.h>

#include "core/ops/kernel_label.h"
#include "core/pages/file_stem.h"
#include "core/pages/pages.h"
#include "core/pages/tables.h"
#include "core/system/shell.h"
#include "core/views/cells.h"
#include "core/views/views.h"

namespace fusescope::page {
namespace {

// How the run's kernels were timed, for each context that it has.
std::string kernels_note(const Table& kernels) {
  const std::size_t column = kernels.column_index("context");
  std::set<std::string_view> contexts;
  for (const std::vector<Cell>& row : kernels.rows) contexts.insert(std::get<std::string>(row[column]));
  std::string note;
  if (contexts.contains("isolated"))
    note += "Isolated kernels ran in their region alone, with a cold cache. ";
  if (contexts.contains(name_of(Context::kStep)))
    note += "Step kernels ran in the script's step under that provider. ";
  if (contexts.contains(name_of(Context::kTraced))) note += "Traced kernels ran in the real step. ";
  if (contexts.contains(name_of(Context::kImported))) note += "Imported kernels are as their file has them. ";
  return note + "GB/s and % peak rest on the bytes of one launch.";
}

// The function's own name, which is what Nsight Compute matches.
std::string function_of(const std::string& kernel) {
  // nvFuser numbers its fusions anew in each process.
  if (const std::size_t start = kernel.find("nvfuser_"); start != std::string::npos) {
    const std::size_t fusion = kernel.find("_f", start + 8);
    const std::size_t group = kernel.find("_g", fusion);
    if (group != std::string::npos)
      return kernel.substr(start, fusion - start) + "_f.*" +
             kernel.substr(group, kernel.find_first_not_of("0123456789", group + 2) - group) + "$";
  }
  return function_name(kernel);
}

// A shell command that profiles that kernel with Nsight Compute. Empty if the run does not say how to launch
// it.
std::string ncu_command(const Run& run, const std::string& run_path, const Table& kernels, std::size_t row) {
  const std::string name = std::get<std::string>(kernels.at(row, "kernel"));
  const std::string function = function_of(name);
  if (function.empty() || text_at(kernels, row, "device") == "cpu" || name.starts_with("Mem")) return "";
  const std::string ncu = "ncu --set full --clock-control none -c 1 -k " + shell_word("regex:" + function);
  if (text_at(kernels, row, "context") != "isolated") {
    const auto command = run.regions.empty() ? std::nullopt : run.fact("run", "command");
    return ncu + " " + command.value_or("YOUR_COMMAND");
  }
  const std::string region = text_at(kernels, row, "region");
  const std::string folder = "repro-" + file_stem(region);
  return fmt::format(
      "fusescope repro --force {} {} && {} --profile-from-start off python {}/repro.py --once {}",
      shell_word(run_path), shell_word(region), ncu, folder, shell_word(text_at(kernels, row, "provider")));
}

Block configs_tab(const Results& results) {
  const Table configs = configs_view(*results.run);
  if (configs.rows.empty()) return {};
  const Block note = sized(3, text("", "The autotuning candidates of each Triton kernel."));
  return tab("Autotuning candidates",
             rows("configs", with_region_names(first_rows(configs, results.limits.rows), *results.run),
                  {.bar = {note}, .view = "configs", .all = configs.rows.size()}));
}

}  // namespace

Block kernels_page(const Results& results, const Wishes& /*wishes*/) {
  const Run& run = *results.run;
  LongestKernels found = results.limits.rows == SIZE_MAX ? LongestKernels{kernels_view(run)}
                                                         : longest_kernels(run, results.limits.rows);
  if (found.table.rows.empty())
    return hint("kernels", "This run has no kernels. Each of these finds some:",
                {"trace SCRIPT.py", "record SCRIPT.py", "import TRACE.json"});
  Table kernels = with_region_names(kernel_table(run, std::move(found.table)), run);
  const SharedChoice kernel = choice_of_rows(kernels);
  const Block plot = chart("bandwidth", bandwidth_plot(kernels, run.devices), kernel);
  const Block note = sized(3, text("kernels note", kernels_note(kernels)));
  const Block table = rows("kernels", std::move(kernels),
                           {.choice = kernel,
                            .bar = {note},
                            .items = "kernels, those with the least time, here and in the chart",
                            .view = "kernels",
                            .all = found.all_rows});
  const Block ncu = detail(kernel, [&results, shown = std::get<Rows>(table.content).table](auto row) {
    if (!row)
      return text("", "Choose a GPU kernel for a command that profiles it with Nsight Compute.",
                  Style::kQuiet);
    return text("ncu command", ncu_command(*results.run, results.path, *shown, *row), Style::kCode);
  });
  const Block tabs = group(kTabs, {tab("Kernels", table), configs_tab(results)}, "kernel tabs");
  return group(kAbove, {sized(55, group(kColumn, {tabs, sized(0, ncu)})), sized(45, plot)}, "kernel table");
}

}  // namespace fusescope::page
