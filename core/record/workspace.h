#pragma once

#include <filesystem>

#include "core/system/janitor.h"
#include "core/system/process.h"
#include "core/system/temporary_folder.h"

namespace fusescope {

// A private temporary folder for one recording. It goes with this object or this process, however that ends,
// and so does every process that was started for_child().
class Workspace {
 public:
  // `package` is the folder of the Python package. `run` is the file that this process will write, if any.
  explicit Workspace(const std::filesystem::path& package, const std::filesystem::path& run = {});

  [[nodiscard]] const std::filesystem::path& folder() const { return folder_.path(); }
  // Where each captured process writes a file of messages.
  [[nodiscard]] std::filesystem::path spool() const { return folder() / "spool"; }

  // Lets any interpreter import the package and start the capture hook, and shows it nothing else of ours.
  [[nodiscard]] Environment with_package(Environment environment) const;
  // The same, for a process that must not outlive the recording.
  [[nodiscard]] Environment for_child(Environment environment) const;

 private:
  TemporaryFolder folder_;
  Janitor janitor_;
};

}  // namespace fusescope
