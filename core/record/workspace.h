#pragma once

#include <filesystem>

#include "core/system/process.h"

namespace fusescope {

// A private temporary folder for one recording, removed with this object.
class Workspace {
 public:
  // `package` is the folder of the Python package.
  explicit Workspace(const std::filesystem::path& package);
  ~Workspace();
  Workspace(const Workspace&) = delete;
  Workspace& operator=(const Workspace&) = delete;

  [[nodiscard]] const std::filesystem::path& folder() const { return folder_; }
  // Where each captured process writes a file of messages.
  [[nodiscard]] std::filesystem::path spool() const { return folder_ / "spool"; }

  // Lets any interpreter import the package and start the capture hook, and shows it nothing else of ours.
  [[nodiscard]] Environment with_package(Environment environment) const;

 private:
  std::filesystem::path folder_;
};

}  // namespace fusescope
