#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/model/run.h"
#include "core/regions/record/options.h"
#include "core/views/table.h"

// What each command does once its arguments are parsed. Failures are exceptions.
namespace fusescope::cli {

// The run that is named after the command's script.
[[nodiscard]] std::filesystem::path default_output(const std::vector<std::string>& command);
// A run, or any file that can be imported.
[[nodiscard]] Run open_with_progress(const std::filesystem::path& path);
// To standard error, wrapped to fit.
void print_remark(const std::string& text);
// What qualifies the figures is said wherever they are shown.
void print_caveats(const Run& run, const std::string& path);
// `kept_key` stays in a table that is too wide for the terminal.
void print_table(const Table& table, const std::string& format, const std::string& kept_key = "");
void print_saved(const std::filesystem::path& run, const std::string& page = "");

// `run` is where they are listed, if anywhere.
void print_written(const std::vector<WrittenPath>& written, const std::string& run = "");

void report_command(const std::string& run, std::string output, const std::string& baseline, bool force);
[[noreturn]] void gui_command(const std::vector<std::string>& arguments);
[[noreturn]] void doctor_command();

}  // namespace fusescope::cli
