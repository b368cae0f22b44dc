#include "core/import/launch_table.h"

#include <algorithm>
#include <tuple>
#include <utility>

#include "core/model/strings.h"
#include "core/stats/quantile.h"

namespace fusescope {

bool LaunchTable::RowOrder::operator()(std::size_t left, std::size_t right) const {
  const auto key = [&](std::size_t row) {
    const KernelTotal& total = (*totals)[row];
    const Kernel& kernel = total.kernel;
    return std::tie(kernel.name, total.op, kernel.segment, kernel.config, kernel.measured_bytes,
                    total.gb_per_s);
  };
  const auto bytes = [&](std::size_t row) { return total_bytes((*totals)[row].kernel.traffic); };
  const auto order = key(left) <=> key(right);
  return std::is_eq(order) ? bytes(left) < bytes(right) : std::is_lt(order);
}

std::size_t LaunchTable::row_for(const KernelTotal& like) {
  const Kernel& kernel = like.kernel;
  check_name_length(kernel.name);
  totals_.push_back(like);
  const auto [position, is_new] = distinct_rows_.insert(totals_.size() - 1);
  if (!is_new) totals_.pop_back();
  durations_ns_.resize(totals_.size());
  // What differs between the launches of a row is not known of the row.
  Kernel& known = totals_[*position].kernel;
  for (const auto member : {&Kernel::grid, &Kernel::block}) {
    if (known.*member != kernel.*member) (known.*member).reset();
  }
  for (const auto member : {&Kernel::registers, &Kernel::shared_bytes, &Kernel::spills}) {
    if (known.*member != kernel.*member) (known.*member).reset();
  }
  return *position;
}

void LaunchTable::add(std::size_t row, std::optional<double> duration_ns, std::int64_t count) {
  KernelTotal& total = totals_.at(row);
  total.count += count;
  if (duration_ns)
    total.total_ns = total.total_ns.value_or(0) + static_cast<double>(count) * std::max(0.0, *duration_ns);
  if (duration_ns > 0) {
    durations_ns_[row].push_back(*duration_ns);
  } else if (total.kernel.kind == "kernel") {
    untimed_ += count;
  }
}

KernelProfile& LaunchTable::finish(Imported& file, std::string name) {
  KernelProfile& profile =
      file.run.kernel_profiles.emplace_back(KernelProfile{std::move(name), Context::kImported});
  distinct_rows_.clear();
  profile.kernels = std::exchange(totals_, {});
  for (std::size_t row = 0; row < profile.kernels.size(); ++row) {
    KernelTotal& total = profile.kernels[row];
    std::vector<double>& durations_ns = durations_ns_[row];
    std::ranges::sort(durations_ns);
    total.median_ns = median(durations_ns);
    for (int tenths = 1; tenths < 10 && durations_ns.size() >= 3; ++tenths)
      total.deciles_ns.push_back(*quantile(durations_ns, tenths / 10.0));
  }
  durations_ns_.clear();
  if (untimed_ > 0)
    file.add_warning(
        kUntimedKernelsProblem,
        "Some kernels have no duration, or one of 0. They are in `count`, but in no median or bandwidth",
        untimed_);
  return profile;
}

std::vector<Traffic> traffic_of_bytes(std::optional<double> bytes, const SharedText& basis) {
  const auto whole = as_integer(bytes);
  if (whole <= 0) return {};
  return {{"all", "read and write", basis, *whole, *whole}};
}

}  // namespace fusescope
