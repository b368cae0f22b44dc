#pragma once

#include <filesystem>

#include "core/system/process.h"
#include "core/system/temporary_folder.h"

namespace fusescope {

// A private temporary folder for one recording, removed with this object.
class Workspace {
 public:
  // `package` is the folder of the Python package.
  explicit Workspace(const std::filesystem::path& package);

  [[nodiscard]] const std::filesystem::path& folder() const { return folder_.path(); }
  // Where each captured process writes a file of messages.
  [[nodiscard]] std::filesystem::path spool() const { return folder() / "spool"; }

  // Lets any interpreter import the package and start the capture hook, and shows it nothing else of ours.
  [[nodiscard]] Environment with_package(Environment environment) const;

 private:
  TemporaryFolder folder_;
};

}  // namespace fusescope
