#include "core/system/temporary_folder.h"

#include <cstdlib>

#include "core/model/error.h"

namespace fusescope {

namespace fs = std::filesystem;

TemporaryFolder::TemporaryFolder() {
  std::error_code ignored;
  std::string name = fs::absolute(fs::temp_directory_path(ignored) / "fusescope-XXXXXX").string();
  if (mkdtemp(name.data()) == nullptr)
    throw MeasureError("Cannot create " + name + ". Point TMPDIR at a writable folder.");
  path_ = fs::canonical(name);
}

TemporaryFolder::~TemporaryFolder() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

}  // namespace fusescope
