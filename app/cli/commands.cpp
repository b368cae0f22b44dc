#include "app/cli/commands.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <iostream>

#include "app/cli/installation.h"
#include "app/cli/progress_bar.h"
#include "app/cli/stop_signal.h"
#include "core/launch/workspace.h"
#include "core/model/error.h"
#include "core/report/html.h"
#include "core/report/text.h"
#include "core/store/reader.h"
#include "core/views/table_json.h"
#include "core/views/views.h"

namespace fusescope::cli {

namespace fs = std::filesystem;

fs::path default_output(const std::vector<std::string>& command) {
  const auto script =
      std::ranges::find_if(command, [](const std::string& word) { return word.ends_with(".py"); });
  return (script == command.end() ? "run" : fs::path(*script).stem().string()) + ".fusescope";
}

void print_remark(const std::string& text) {
  std::cerr << paragraph_text(text, 0, terminal_columns(STDERR_FILENO));
}

void print_caveats(const Run& run, const std::string& path) {
  const Table problems = problems_view(run);
  const Table remarks = problems.where("kind", "decomposed ops");
  if (!remarks.rows.empty()) print_remark(std::get<std::string>(remarks.at(0, "message")));
  const std::size_t doubts = problems.rows.size() - problems.where("severity", "info").rows.size();
  if (doubts > 0)
    print_remark(fmt::format("Warnings and errors: {}. See `fusescope show {} problems`.", doubts, path));
}

Run open_with_progress(const fs::path& path) {
  Run run = open_file(path, ProgressBar().import_options());
  stop_watching();
  return run;
}

void print_table(const Table& table, const std::string& format, const std::string& kept_key) {
  const std::string text = format == "json"  ? table_json(table)
                           : format == "csv" ? table_csv(table)
                                             : table_text(table, terminal_columns(), kept_key);
  // A program gets CSV and JSON as they are, but a terminal would obey their control characters.
  std::cout << (isatty(STDOUT_FILENO) != 0 ? printable_lines(text) : text) << std::flush;
}

void print_saved(const fs::path& run, const std::string& page) {
  std::cerr << fmt::format("Saved {0}. Open it with `fusescope gui {0}{1}`.\n", run.string(),
                           page.empty() ? "" : " --page " + page);
}

void print_written(const std::vector<WrittenPath>& written, const std::string& run) {
  const bool is_listed = !written.empty() && !run.empty();
  std::cerr << written_text(written)
            << (is_listed ? fmt::format(" See `fusescope show {} written`.", run) : "") << '\n';
}

void report_command(const std::string& run, std::string output, const std::string& baseline, bool force) {
  if (output.empty()) output = fs::path(run).filename().replace_extension(".html");
  const OutputFile file = report_file(output);
  const Replacing replacing{force, {run, baseline}};
  file.check(replacing);
  const Run contents = open_with_progress(run);
  std::optional<Baseline> compared;
  if (!baseline.empty())
    compared = page::baseline_of(fs::path(baseline).filename(), open_with_progress(baseline), contents);
  file.write(report_html(contents, fs::path(run).filename(), compared), replacing);
  std::cerr << "Wrote " << output << ".\n";
}

void gui_command(const std::vector<std::string>& arguments) {
  if (!fs::exists(gui_executable())) {
    throw InputError(
        "This fusescope was built without Qt. Install qt6-base-dev and qt6-svg-dev and build it again, or "
        "use "
        "`fusescope report`.");
  }
  std::vector<std::string> command{gui_executable()};
  command.insert(command.end(), arguments.begin(), arguments.end());
  become(command, current_environment());
}

void doctor_command() {
  become({python_executable(), "-m", "fusescope.doctor"},
         with_agent(current_environment(), package_folder()));
}

}  // namespace fusescope::cli
