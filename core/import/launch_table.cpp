#include "core/import/launch_table.h"

#include <algorithm>

#include "core/model/strings.h"
#include "core/stats/quantile.h"

namespace fusescope {

std::size_t LaunchTable::row_for(const KernelTotal& like) {
  const Kernel& kernel = like.kernel;
  check_name_length(kernel.name);
  const auto [position, is_new] =
      positions_.try_emplace({kernel.name, like.op, kernel.segment, kernel.config,
                              total_bytes(kernel.traffic), kernel.measured_bytes, like.gb_per_s},
                             rows_.size());
  if (is_new) rows_.push_back({like});
  // What differs between the launches of a row is not known of the row.
  Kernel& known = rows_[position->second].total.kernel;
  for (const auto member : {&Kernel::grid, &Kernel::block}) {
    if (known.*member != kernel.*member) (known.*member).reset();
  }
  for (const auto member : {&Kernel::registers, &Kernel::shared_bytes, &Kernel::spills}) {
    if (known.*member != kernel.*member) (known.*member).reset();
  }
  return position->second;
}

void LaunchTable::add(std::size_t row, std::optional<double> duration_ns, std::int64_t count) {
  KernelTotal& total = rows_.at(row).total;
  total.count += count;
  if (duration_ns)
    total.total_ns = total.total_ns.value_or(0) + static_cast<double>(count) * std::max(0.0, *duration_ns);
  if (duration_ns > 0) {
    rows_[row].durations_ns.push_back(*duration_ns);
  } else if (total.kernel.kind == "kernel") {
    untimed_ += count;
  }
}

void LaunchTable::add_interval(std::int64_t start_ns, std::int64_t duration_ns) {
  constexpr std::int64_t kLatestNs = std::int64_t{4} * 1'000'000'000'000'000'000;
  if (start_ns <= 0 || duration_ns <= 0 || std::max(start_ns, duration_ns) > kLatestNs) return;
  const std::int64_t end_ns = start_ns + duration_ns;
  busy_.add(start_ns, end_ns);
  span_ns_ = span_ns_ ? std::pair(std::min(span_ns_->first, start_ns), std::max(span_ns_->second, end_ns))
                      : std::pair(start_ns, end_ns);
}

KernelProfile& LaunchTable::finish(Imported& file, const std::string& name_suffix) {
  KernelProfile& profile = file.run.kernel_profiles.emplace_back(
      KernelProfile{file.name + name_suffix, std::string(kImportedContext)});
  for (Row& row : rows_) {
    std::ranges::sort(row.durations_ns);
    row.total.median_ns = median(row.durations_ns);
    for (int tenths = 1; tenths < 10 && row.durations_ns.size() >= 3; ++tenths)
      row.total.deciles_ns.push_back(*quantile(row.durations_ns, tenths / 10.0));
    profile.kernels.push_back(std::move(row.total));
  }
  if (span_ns_) profile.idle_ns = static_cast<double>(span_ns_->second - span_ns_->first - busy_.total());
  if (untimed_ > 0) {
    add_problem(file.run.problems, {"warning", "untimed kernels", untimed_,
                                    file.name + ": Some kernels have no duration, or one of 0. They are in "
                                                "`count`, but in no median or bandwidth."});
  }
  return profile;
}

std::vector<Traffic> traffic_of_bytes(std::optional<double> bytes, const std::string& basis) {
  const auto whole = as_integer(bytes);
  if (whole <= 0) return {};
  return {{"all", "read and write", basis, *whole, *whole}};
}

}  // namespace fusescope
