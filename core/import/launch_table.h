#pragma once

#include <map>
#include <tuple>

#include "core/import/readers.h"
#include "core/stats/busy_time.h"

namespace fusescope {

// Adds up the launches of one device of one process.
class LaunchTable {
 public:
  // Launches with one name, op, segment, configuration and bytes share a row. Its number is returned.
  std::size_t row_for(const KernelTotal& like);
  // A duration that is not above 0 is counted, but times nothing.
  void add(std::size_t row, std::optional<double> duration_ns, std::int64_t count = 1);
  // For idle time.
  void add_interval(std::int64_t start_ns, std::int64_t duration_ns);

  // Adds the profile to the file's run.
  KernelProfile& finish(Imported& file, const std::string& name_suffix = "");

 private:
  using Text = std::optional<std::string>;

  struct Row {
    KernelTotal total;
    std::vector<double> durations_ns;
  };

  std::map<std::tuple<std::string, Text, Text, Text, std::optional<std::int64_t>, std::optional<std::int64_t>,
                      std::optional<double>>,
           std::size_t>
      positions_;
  std::vector<Row> rows_;
  BusyTime busy_;
  std::optional<std::pair<std::int64_t, std::int64_t>> span_ns_;
  std::int64_t untimed_ = 0;
};

// For a file that gives only the total.
[[nodiscard]] std::vector<Traffic> traffic_of_bytes(std::optional<double> bytes, const std::string& basis);

}  // namespace fusescope
