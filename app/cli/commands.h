#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/model/run.h"
#include "core/record/options.h"
#include "core/views/table.h"

// What each command does once its arguments are parsed. Failures are exceptions.
namespace fusescope::cli {

// The run that is named after the command's script.
[[nodiscard]] std::filesystem::path default_output(const std::vector<std::string>& command);
// A run, or any file that can be imported.
[[nodiscard]] Run open_with_progress(const std::filesystem::path& path);
// What qualifies the figures is said wherever they are shown.
void print_caveats(const Run& run, const std::string& path);
void print_table(const Table& table, const std::string& format);
void print_saved(const std::filesystem::path& run, const std::string& page = "");

void show_command(const std::string& run, const std::string& view, const std::string& format);
void report_command(const std::string& run, std::string output, const std::string& baseline, bool force);
[[noreturn]] void gui_command(const std::vector<std::string>& arguments);
void doctor_command();

}  // namespace fusescope::cli
