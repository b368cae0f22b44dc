#pragma once

#include <filesystem>
#include <memory>

#include "core/model/run.h"

namespace SQLite {
class Database;
}

namespace fusescope {

// Throws InputError if a run could not be written there. Lets a long job fail before it starts.
void check_run_destination(const std::filesystem::path& path, bool replace);

class RunWriter {
 public:
  // The file appears whole, with `first` in it, or not at all.
  RunWriter(std::filesystem::path path, bool replace, const Run& first);
  // Adds to a run that read_run() has accepted. Throws InputError if it is read-only.
  explicit RunWriter(std::filesystem::path path);
  ~RunWriter();
  RunWriter(const RunWriter&) = delete;
  RunWriter& operator=(const RunWriter&) = delete;

  // Adds all of `part` in one transaction. Facts, graphs and profiles replace those of the same name, a
  // known sweep gains the points, and a known device or copy is kept.
  void commit(const Run& part);

 private:
  std::filesystem::path path_;
  std::unique_ptr<SQLite::Database> database_;
};

}  // namespace fusescope
