#pragma once

#include <filesystem>

namespace fusescope {

// A private folder under TMPDIR, removed with this object.
class TemporaryFolder {
 public:
  // Throws MeasureError if it cannot be made.
  TemporaryFolder();
  ~TemporaryFolder();
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }

 private:
  std::filesystem::path path_;
};

}  // namespace fusescope
