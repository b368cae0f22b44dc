#pragma once

#include <map>
#include <string>

#include "core/regions/code/lanes.h"

namespace fusescope {

// Counts a warp's passes over the banks of shared memory. The assembler joins neighbouring loads or stores
// into one of up to 16 bytes, so each is held back until the next one is known.
class BankCounter {
 public:
  explicit BankCounter(WarpWork& work) : work_(work) {}

  // Only those of one `kind` can be joined.
  void add(const std::string& kind, const Lanes& address, std::int64_t bytes, const LaneMask& active);
  // Where nothing can be joined any more: at a branch, a barrier, or the end.
  void flush();

 private:
  struct Access {
    Lanes address;
    std::int64_t bytes = 0;
    LaneMask active;
  };

  void count(const Access& access);

  WarpWork& work_;
  std::map<std::string, Access> held_;
};

}  // namespace fusescope
