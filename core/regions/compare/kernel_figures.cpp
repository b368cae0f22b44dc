#include "core/regions/compare/kernel_figures.h"

#include <algorithm>
#include <tuple>

#include "core/regions/compare/comparison.h"

namespace fusescope {
namespace {

using Positions = std::vector<std::size_t>;

auto likeness(const Kernel& kernel) {
  return std::tuple(kernel.name, kernel.grid, kernel.block, kernel.segment, total_bytes(kernel.traffic));
}

std::vector<Positions> group_alike(const std::vector<Kernel>& kernels) {
  std::vector<Positions> groups;
  for (std::size_t position = 0; position < kernels.size(); ++position) {
    const auto group = std::ranges::find_if(groups, [&](const Positions& known) {
      return likeness(kernels[known.front()]) == likeness(kernels[position]);
    });
    (group == groups.end() ? groups.emplace_back() : *group).push_back(position);
  }
  return groups;
}

void add_times(KernelFigures& figures, const Positions& positions) {
  const Series* series = figures.measurement->find_series(kColdParts);
  if (series == nullptr) series = figures.measurement->find_series(kCold);
  if (series == nullptr) return;
  std::vector<double> launches_us;
  std::vector<double> totals_us;
  for (const Sample& sample : series->samples) {
    if (sample.rejected || sample.kernel_ns.size() != figures.measurement->kernels.size()) continue;
    double& total_us = totals_us.emplace_back(0);
    for (const std::size_t position : positions) {
      total_us += launches_us.emplace_back(static_cast<double>(sample.kernel_ns[position]) / 1000);
    }
  }
  figures.total_us = median(totals_us);
  figures.median_us = median(launches_us);
}

}  // namespace

std::vector<KernelFigures> kernel_figures(const Run& run, const Region& region,
                                          const Measurement& measurement) {
  std::vector<KernelFigures> rows;
  if (!measurement.ok()) return rows;
  for (const Positions& positions : group_alike(measurement.kernels)) {
    KernelFigures& row = rows.emplace_back(
        KernelFigures{&region, &measurement, &measurement.kernels[positions.front()], std::ssize(positions)});
    add_times(row, positions);
    row.bandwidth =
        bandwidth_of(run, run.find_device(region.device), row.kernel->traffic, row.median_us, true);
  }
  return rows;
}

std::vector<KernelFigures> kernel_figures(const Run& run) {
  std::vector<KernelFigures> rows;
  for (const Comparison& comparison : compare_regions(run)) {
    for (const Measurement* measurement : comparison.measurements) {
      std::ranges::move(kernel_figures(run, *comparison.region, *measurement), std::back_inserter(rows));
    }
  }
  return rows;
}

}  // namespace fusescope
