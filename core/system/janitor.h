#pragma once

#include <sys/types.h>

#include <functional>

namespace fusescope {

// A process that tidies up when this object goes, or when this process dies in any way.
class Janitor {
 public:
  // `tidy` runs in a fork, so there must be no other thread yet.
  explicit Janitor(const std::function<void()>& tidy);
  ~Janitor();
  Janitor(const Janitor&) = delete;
  Janitor& operator=(const Janitor&) = delete;

 private:
  pid_t pid_ = 0;
  int lifeline_ = -1;
};

}  // namespace fusescope
