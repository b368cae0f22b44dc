#pragma once

#include <map>
#include <string_view>

#include "core/model/host_profile.h"

namespace fusescope {

// Adds up nested begin and end events, in the order of their times, by their path of names.
class ScopeTree {
 public:
  // The first thread is the calling one. Scopes of the others hang below what it was doing, as parallel work.
  void begin(std::int64_t thread, std::string_view name, double time_ns);
  void end(std::int64_t thread, std::string_view name, double time_ns);

  // Ends that had no begin, and begins that never ended. Neither has a time.
  [[nodiscard]] std::int64_t unpaired() const;
  // Parents first. Scopes below `least_share` of the whole are left in their parent's own time.
  [[nodiscard]] std::vector<HostScope> scopes(double least_share = 0) const;

 private:
  struct Open {
    std::int64_t scope = 0;
    double start_ns = 0;
  };

  std::vector<HostScope> scopes_;
  std::map<std::tuple<std::int64_t, bool, std::string>, std::int64_t> positions_;
  std::map<std::int64_t, std::vector<Open>> stacks_;
  std::optional<std::int64_t> main_thread_;
  std::int64_t unpaired_ = 0;
};

}  // namespace fusescope
