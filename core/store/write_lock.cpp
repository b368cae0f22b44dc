#include "core/store/write_lock.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include "core/model/error.h"

namespace fusescope {

WriteLock::WriteLock(const std::filesystem::path& run) : descriptor_(open(run.c_str(), O_RDWR | O_CLOEXEC)) {
  // SQLite locks bytes from 1 GiB on. On NFS, flock() would cover those too.
  struct flock first_byte {
    .l_type = F_WRLCK, .l_whence = SEEK_SET, .l_len = 1
  };
  if (descriptor_ < 0 || fcntl(descriptor_, F_OFD_SETLK, &first_byte) == 0) return;
  if (errno != EAGAIN && errno != EACCES) return;
  close(descriptor_);
  throw InputError(fmt::format("Another fusescope is writing {}. Wait for it, or choose another run with -o.",
                               run.string()));
}

WriteLock::~WriteLock() {
  if (descriptor_ >= 0) close(descriptor_);
}

}  // namespace fusescope
