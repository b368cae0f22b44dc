#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "core/import/import.h"

struct gzFile_s;  // NOLINT(readability-identifier-naming): zlib's

namespace fusescope {

// The longest line, trace event or benchmark entry.
inline constexpr std::size_t kLongestItemBytes = std::size_t{16} << 20U;

// A window onto a plain or gzipped file. It reports progress, and throws Error when asked to stop.
class Source {
 public:
  // Throws InputError if the file cannot be read.
  Source(const std::filesystem::path& path, const ImportOptions& options);

  // At least kLongestItemBytes, or all that is left. A NUL follows it. It is valid until the next peek.
  [[nodiscard]] std::string_view peek();
  void skip(std::size_t bytes) { start_ += bytes; }
  void rewind();
  // Whether the last peek showed all that is left.
  [[nodiscard]] bool shows_end() const { return at_end_; }
  [[nodiscard]] bool is_damaged() const { return is_damaged_; }
  [[nodiscard]] bool is_packed() const;

 private:
  void refill();

  const ImportOptions& options_;
  std::unique_ptr<gzFile_s, int (*)(gzFile_s*)> file_;
  double file_bytes_ = 0;
  double unpacked_bytes_ = 0;
  std::string window_;
  std::size_t start_ = 0;
  bool at_end_ = false;
  bool is_damaged_ = false;
};

}  // namespace fusescope
