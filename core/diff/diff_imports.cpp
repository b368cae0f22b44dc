#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <limits>

#include "core/diff/diff_rows.h"
#include "core/trace/step_figures.h"

namespace fusescope {
namespace {

constexpr double kImportedFloorUs = 1;       // Older traces and nvFuser's table round to it.
constexpr double kMostUntimedGrowth = 0.02;  // Of the launches. Rounding alone leaves some without a time.

// All the launches of one name.
struct NamedKernel {
  double launches = 0;  // These two are per step.
  double total_us = 0;
  double spread_count = 0;             // The launches of rows that have deciles
  std::array<double, 9> deciles_ns{};  // Summed over those
  std::optional<std::int64_t> registers;

  void add(const KernelTotal& total, double steps) {
    const auto count = static_cast<double>(total.count);
    launches += count / steps;
    total_us += total.total_ns.value_or(0) / 1000 / steps;
    registers = std::max(registers, total.kernel.registers);
    if (total.deciles_ns.size() != deciles_ns.size()) return;
    spread_count += count / steps;
    for (std::size_t index = 0; index < deciles_ns.size(); ++index)
      deciles_ns.at(index) += count / steps * total.deciles_ns[index];
  }
};

// What a run's imported files hold, per step and over all devices.
struct ImportedWork {
  std::map<std::string, NamedKernel> kernels;
  WorkTimes kinds_us;
  double total_us = 0;
  int devices = 0;
  std::vector<double> steps_ns;  // Of the device with the longest steps
  double untimed_share = 0;
  bool is_damaged = false;
};

bool has_step_marks(const Run& run) {
  return std::ranges::none_of(run.kernel_profiles, [](const KernelProfile& profile) {
    return profile.context == Context::kImported && profile.steps_ns.empty();
  });
}

// By kernel: its time in the file over its time in one step. That is more than the number of steps where the
// file also holds launches from before its first mark, and infinite if it holds only those.
std::map<std::string, double> steps_by_kernel(const Run& run, const KernelProfile& profile) {
  const auto step = std::ranges::find(run.real_steps, profile.name, &RealStep::name);
  if (step == run.real_steps.end()) return {};
  std::map<std::string, std::pair<double, double>> times_ns;
  for (const KernelTotal& total : profile.kernels)
    times_ns[total.kernel.name].first += total.total_ns.value_or(0);
  for (const OpTotal& op : step->ops) {
    for (const KernelShare& kernel : op.kernels) times_ns[kernel.name].second += kernel.device_ns;
  }
  std::map<std::string, double> steps;
  for (const auto& [name, ns] : times_ns) {
    if (ns.first > 0)
      steps[name] = ns.second > 0 ? ns.first / ns.second : std::numeric_limits<double>::infinity();
  }
  return steps;
}

ImportedWork imported_work(const Run& run, bool by_marks) {
  ImportedWork work;
  double launches = 0;
  for (const KernelProfile& profile : run.kernel_profiles) {
    if (profile.context != Context::kImported) continue;
    const double marks = by_marks ? static_cast<double>(profile.steps_ns.size()) : 1;
    std::map<std::string, double> steps_of_kernel =
        by_marks ? steps_by_kernel(run, profile) : std::map<std::string, double>{};
    double device_us = 0;
    for (const KernelTotal& total : profile.kernels) {
      const double steps = steps_of_kernel.try_emplace(total.kernel.name, marks).first->second;
      if (std::isinf(steps)) continue;
      const double total_us = total.total_ns.value_or(0) / 1000 / steps;
      device_us += total_us;
      if (total_us > 0) work.kinds_us[std::string(name_of(work_kind(total)))] += total_us;
      if (total.kernel.kind != "kernel") continue;
      work.kernels[total.kernel.name].add(total, steps);
      launches += static_cast<double>(total.count);
    }
    work.total_us += device_us;
    work.devices += device_us > 0 ? 1 : 0;
    // A mark is host time. Where the host runs ahead, the step lasts as long as the device needs.
    std::vector<double> steps_ns = by_marks ? profile.steps_ns : std::vector<double>{};
    for (double& step_ns : steps_ns) step_ns = std::max(step_ns, 1000 * device_us);
    if (median(steps_ns) > median(work.steps_ns)) work.steps_ns = std::move(steps_ns);
  }
  for (const Problem& problem : run.problems) {
    if (problem.kind == kUntimedKernelsProblem && launches > 0)
      work.untimed_share += static_cast<double>(problem.count) / launches;
    work.is_damaged |= problem.kind == kDamagedInputProblem;
  }
  return work;
}

// One name may serve many sizes, so each decile is set against its own kind.
std::optional<Interval> decile_range(const NamedKernel& before, const NamedKernel& after) {
  if (2 * before.spread_count < before.launches || 2 * after.spread_count < after.launches ||
      before.deciles_ns.front() <= 0)
    return std::nullopt;
  std::vector<double> ratios;
  ratios.reserve(before.deciles_ns.size());
  for (std::size_t index = 0; index < before.deciles_ns.size(); ++index) {
    ratios.push_back(after.deciles_ns.at(index) / after.spread_count /
                     (before.deciles_ns.at(index) / before.spread_count));
  }
  return Interval{std::ranges::min(ratios), std::ranges::max(ratios)};
}

DiffRow kernel_row(const std::string& name, const NamedKernel* before, const NamedKernel* after) {
  const auto launch_us = [](const NamedKernel* kernel) {
    return kernel != nullptr && kernel->total_us > 0 ? std::optional(kernel->total_us / kernel->launches)
                                                     : std::nullopt;
  };
  DiffRow row{
      .kind = DiffKind::kKernel, .item = name, .base_us = launch_us(before), .new_us = launch_us(after)};
  if (before != nullptr) row.base_calls = before->launches;
  if (after != nullptr) row.new_calls = after->launches;
  if (before == nullptr || after == nullptr) {
    mark_unmatched(row, after != nullptr);
    return row;
  }
  note_change(row, "launches", fmt::format("{:g}", before->launches), fmt::format("{:g}", after->launches));
  if (before->registers && after->registers)
    note_change(row, "registers", std::to_string(*before->registers), std::to_string(*after->registers));
  std::optional<Interval> range = decile_range(*before, *after);
  // The deciles miss a change in the few longest launches, and in the mix of sizes.
  if (range && row.base_us && row.new_us) {
    const double mean_ratio = *row.new_us / *row.base_us;
    range = {std::min(range->low, mean_ratio), std::max(range->high, mean_ratio)};
  }
  judge_row(row, range, kImportedFloorUs);
  if (row.base_us > 2 * kImportedFloorUs && !row.new_us) row.verdict = Ruling::kLost;
  return row;
}

DiffRow total_row(const ImportedWork& before, const ImportedWork& after, bool by_marks) {
  DiffRow row{.kind = DiffKind::kTotal, .item = "device time"};
  if (before.total_us > 0) row.base_us = before.total_us;
  if (after.total_us > 0) row.new_us = after.total_us;
  if (!row.base_us || !row.new_us) {
    row.verdict = row.new_us ? Ruling::kAdded : Ruling::kLost;
    return row;
  }
  note_change(row, "devices", std::to_string(before.devices), std::to_string(after.devices));
  judge_sum(row, kImportedFloorUs);
  // What is missing from the new file would pass for a gain.
  if (after.is_damaged && !before.is_damaged) row.doubt = DiffDoubt::kDamagedInput;
  if (after.untimed_share > before.untimed_share + kMostUntimedGrowth) row.doubt = DiffDoubt::kUntimedKernels;
  if (row.doubt != DiffDoubt::kNone || after.devices < before.devices) {
    row.verdict = Ruling::kLost;
    row.new_us.reset();
    row.ratio_range.reset();
  } else if (!by_marks) {
    row.doubt = DiffDoubt::kNoStepMarks;
  }
  return row;
}

}  // namespace

void add_imported_rows(const Run& base, const Run& next, std::vector<DiffRow>& rows) {
  const bool by_marks = has_step_marks(base) && has_step_marks(next);
  const ImportedWork before = imported_work(base, by_marks);
  const ImportedWork after = imported_work(next, by_marks);
  for_each_pair(before.kernels, after.kernels,
                [&](const std::string& name, const NamedKernel* old_kernel, const NamedKernel* new_kernel) {
                  rows.push_back(kernel_row(name, old_kernel, new_kernel));
                });
  if (before.total_us <= 0 && after.total_us <= 0) return;
  const Ruling verdict = rows.emplace_back(total_row(before, after, by_marks)).verdict;
  if (verdict == Ruling::kLost || verdict == Ruling::kAdded) return;
  add_work_rows(before.kinds_us, after.kinds_us, std::nullopt, rows);
  if (!by_marks) return;
  DiffRow& step = rows.emplace_back(DiffRow{.item = std::string(kProfiledStep),
                                            .base_us = *median(before.steps_ns) / 1000,
                                            .new_us = *median(after.steps_ns) / 1000});
  std::optional<Interval> range = ratio_range(before.steps_ns, after.steps_ns);
  // The profiler's own cost is in the marks, and can make a step that has become faster look slower.
  if (std::min(before.steps_ns.size(), after.steps_ns.size()) < 2 ||
      (verdict == Ruling::kFaster && step.ratio() > 1))
    range.reset();
  judge_row(step, range, kImportedFloorUs);
}

}  // namespace fusescope
