#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/record/options.h"

// What each command does once its arguments are parsed. Failures are exceptions.
namespace fusescope::cli {

void print_saved(const std::filesystem::path& run, const std::string& page = "");

void record_command(RecordOptions options, bool quiet);
void show_command(const std::string& run, const std::string& view, const std::string& format);
void report_command(const std::string& run, std::string output);
[[noreturn]] void gui_command(const std::vector<std::string>& arguments);
[[noreturn]] void doctor_command();

}  // namespace fusescope::cli
