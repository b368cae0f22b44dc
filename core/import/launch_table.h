#pragma once

#include <set>

#include "core/import/readers.h"

namespace fusescope {

// Adds up the launches of one device of one process.
class LaunchTable {
 public:
  LaunchTable() = default;
  LaunchTable(const LaunchTable&) = delete;
  LaunchTable& operator=(const LaunchTable&) = delete;

  // Saves growing, during which the rows are in memory twice.
  void reserve(std::size_t rows) { totals_.reserve(rows); }
  // Launches with one name, op, segment, configuration and bytes share a row. Its number is returned.
  std::size_t row_for(const KernelTotal& like);
  // A duration that is not above 0 is counted, but times nothing.
  void add(std::size_t row, std::optional<double> duration_ns, std::int64_t count = 1);

  // Adds the profile to the file's run, and leaves the table without rows.
  KernelProfile& finish(Imported& file, std::string name);

 private:
  // Compares the rows themselves, since keys would take half as much memory again.
  struct RowOrder {
    const std::vector<KernelTotal>* totals;
    bool operator()(std::size_t left, std::size_t right) const;
  };

  std::vector<KernelTotal> totals_;
  std::vector<std::vector<double>> durations_ns_;  // Of each row
  std::set<std::size_t, RowOrder> distinct_rows_{RowOrder{&totals_}};
  std::int64_t untimed_ = 0;
};

// For a file that gives only the total.
[[nodiscard]] std::vector<Traffic> traffic_of_bytes(std::optional<double> bytes, const SharedText& basis);

}  // namespace fusescope
