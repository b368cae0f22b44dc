#pragma once

#include <filesystem>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

// The one way in which a file is written for the user. Runs are databases, and core/store writes those.
namespace fusescope {

// What a command may replace, besides fusescope's own files.
struct Replacing {
  bool force = false;                         // Any file but an input or a database
  std::vector<std::filesystem::path> inputs;  // What the command reads
};

struct OutputFile {
  std::filesystem::path path;
  // Tells from an existing file's first bytes that fusescope wrote it. Empty for files that people edit.
  std::function<bool(std::string_view start)> is_own;

  // Throws InputError if write() would refuse, so that long work can fail before it starts.
  void check(const Replacing& replacing) const;
  // A file ends up whole or as it was. It keeps its permissions, and a link to it stays a link. A pipe, a
  // terminal and /dev/stdout are written to in place. Throws InputError.
  void write(std::string_view content, const Replacing& replacing) const;
};

// Throws InputError if `output` is one of the inputs, under whatever name.
void refuse_input_as_output(const std::filesystem::path& output,
                            const std::vector<std::filesystem::path>& inputs);

// Up to 4 KB. Empty for anything but a regular file that can be read.
[[nodiscard]] std::string file_start(const std::filesystem::path& path);

// With its parents. Throws InputError if it cannot.
void make_folder(const std::filesystem::path& folder);

// Returns 0, or the errno of the failure.
[[nodiscard]] int write_fully(int descriptor, std::string_view content);

}  // namespace fusescope
