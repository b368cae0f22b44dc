#pragma once

#include <filesystem>
#include <functional>

#include "core/system/janitor.h"
#include "core/system/process.h"
#include "core/system/temporary_folder.h"

namespace fusescope {

// A private temporary folder for one recording. It goes with this object or this process, however that ends,
// and so does every process that was started for_child(). Should even the janitor be killed, as when a whole
// container is, the next workspace removes it.
class Workspace {
 public:
  // `package` is the folder of the Python package. `tidy` is for what else this process would leave behind.
  explicit Workspace(const std::filesystem::path& package, const std::function<void()>& tidy = {});

  [[nodiscard]] const std::filesystem::path& package() const { return package_; }
  [[nodiscard]] const std::filesystem::path& folder() const { return folder_.path(); }
  // Its twin in /dev/shm, or empty where that cannot be written to.
  [[nodiscard]] const std::filesystem::path& memory_folder() const { return memory_folder_; }
  // Where each captured process writes a file of messages.
  [[nodiscard]] std::filesystem::path spool() const { return folder() / "spool"; }

  // Lets any interpreter import the package and start the agent, and shows it nothing else of ours.
  [[nodiscard]] Environment with_package(Environment environment) const;
  // The same, for a process that must not outlive the recording.
  [[nodiscard]] Environment for_child(Environment environment) const;
  // The entry, NAME=VALUE, that all such processes have.
  [[nodiscard]] std::string mark() const;

 private:
  std::filesystem::path package_;
  TemporaryFolder folder_;
  std::filesystem::path memory_folder_;
  Descriptor sign_of_life_;
  Janitor janitor_;
};

// Has Python start the agent of the package in that folder.
[[nodiscard]] Environment with_agent(Environment environment, const std::filesystem::path& package);

}  // namespace fusescope
