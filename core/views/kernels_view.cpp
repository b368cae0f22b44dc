#include <algorithm>
#include <unordered_map>

#include "core/ops/kernel_label.h"
#include "core/regions/compare/comparison.h"
#include "core/regions/compare/kernel_figures.h"
#include "core/trace/step_figures.h"
#include "core/views/kernel_columns.h"
#include "core/views/views.h"

namespace fusescope {
namespace {

// A kernel of a region on its own, or of a profile.
struct KernelRow : KernelFigures {
  const KernelProfile* profile = nullptr;
  const KernelTotal* total = nullptr;
};

using Text = std::optional<std::string>;

// An imported file's copies stand apart, so that its kernels add up to what other tools count as kernels.
bool is_imported_copy(const KernelProfile& profile, const KernelTotal& total) {
  return profile.context == Context::kImported &&
         (total.kernel.kind == "copy" || total.kernel.kind == "memset");
}

void add_rows(const Run& run, const KernelProfile& profile, bool imported_copies,
              std::vector<KernelRow>& rows) {
  const std::ptrdiff_t first = std::ssize(rows);
  const Device* device = run.find_device(profile.device.value_or(""));
  for (const KernelTotal& total : profile.kernels) {
    if (is_imported_copy(profile, total) != imported_copies) continue;
    const auto median_us = to_us(total.median_ns);
    rows.push_back({{.kernel = &total.kernel,
                     .count = total.count,
                     .total_us = to_us(total.total_ns),
                     .median_us = median_us,
                     .bandwidth = bandwidth_of(run, device, total.kernel.traffic, median_us, false)},
                    &profile,
                    &total});
    Bandwidth& bandwidth = rows.back().bandwidth;
    if (total.gb_per_s) bandwidth.gb_per_s = total.gb_per_s;
    if (total.peak_percent) bandwidth.peak_percent = total.peak_percent;
    if (total.note) bandwidth.note = total.note;
  }
  std::stable_sort(rows.begin() + first, rows.end(), [](const KernelRow& left, const KernelRow& right) {
    return left.total_us > right.total_us;
  });
}

Text kernel_note(const KernelRow& row) {
  if (row.bandwidth.bytes || row.profile != nullptr) return row.bandwidth.note;
  return "no bytes: the provider does not say which tensors this launch touches";
}

bool has_several_files(const std::vector<KernelRow>& rows) {
  return !rows.empty() && rows.front().profile != nullptr && rows.front().profile != rows.back().profile;
}

Table table_of(const std::string& name, const std::vector<KernelRow>& rows, bool shows_profile) {
  TableBuilder table(name, rows);
  table.primary("region", "Region", "The region's id.", [](const KernelRow& row) {
    return row.profile != nullptr ? row.total->region : Text(row.region->id);
  });
  table.detail("device", "Device", "Where it ran.", [](const KernelRow& row) {
    return row.profile != nullptr ? row.profile->device : Text(row.region->device);
  });
  table.primary("rank", "Rank", Unit::kCount, "The process, in a distributed job.", [](const KernelRow& row) {
    return row.profile != nullptr ? row.profile->rank : std::nullopt;
  });
  table.primary("provider", "Provider", "Who launched the kernel.", [](const KernelRow& row) {
    return row.profile != nullptr ? row.profile->provider : Text(row.measurement->provider);
  });
  std::unordered_map<std::string_view, std::string> labels;  // Eager repeats a few long names.
  table.primary("label", "Kernel", "The kernel's name without namespaces and arguments.",
                [&labels](const KernelRow& row) {
                  const auto [entry, is_new] = labels.try_emplace(row.kernel->name);
                  if (is_new) entry->second = kernel_label(row.kernel->name);
                  return entry->second;
                });
  table.detail("segment", "Segment", "The piece of the provider's own partition that launched it.",
               of_kernel(&Kernel::segment));
  table.primary("context", "Context",
                "isolated: the region ran on its own, with a cold cache. step: in the whole model. imported: "
                "from a file.",
                [](const KernelRow& row) {
                  return row.profile != nullptr ? name_of(row.profile->context) : "isolated";
                });
  table.add_if(
      shows_profile, "profile", "Profile", "The step, or the imported file, that it belongs to.",
      [](const KernelRow& row) { return row.profile != nullptr ? Text(row.profile->name) : std::nullopt; });
  table.primary("kind", "Kind", "The kind of work, as in the steps view.", [](const KernelRow& row) {
    return row.profile != nullptr ? std::optional(work_kind(*row.total)) : std::nullopt;
  });
  table.detail("op", "Op", "The operator that launched it.",
               [](const KernelRow& row) { return row.profile != nullptr ? row.total->op : std::nullopt; });
  table.primary("count", "Count", Unit::kCount, "Launches per call, per step or per file, by context.",
                &KernelRow::count);
  table.primary("total_us", "Total", Unit::kMicroseconds, "The time of all those launches.",
                &KernelRow::total_us);
  table.detail("median_us", "Median", Unit::kMicroseconds, "The median time of one launch.",
               &KernelRow::median_us);
  add_bandwidth_columns(table);
  table.primary(
      "measured_bytes", "DRAM bytes (measured)", Unit::kBytes,
      "Bytes that hardware counters saw go to and from DRAM in one launch. Needs record --counters.",
      of_kernel(&Kernel::measured_bytes));
  add_launch_columns(table);
  table.detail("config", "Config", "The autotuning configuration of a Triton kernel.",
               of_kernel(&Kernel::config));
  table.primary("note", "Note", "Why the bandwidth needs care.", kernel_note);
  table.detail("kernel", "Full name", "The full demangled name.", of_kernel(&Kernel::name));
  return table.take();
}

std::vector<KernelRow> kernel_rows(const Run& run) {
  std::vector<KernelRow> rows;
  for (KernelFigures& figures : kernel_figures(run)) rows.push_back({std::move(figures)});
  for (const KernelProfile& profile : run.kernel_profiles) {
    if (profile.context != Context::kCaptured) add_rows(run, profile, false, rows);
  }
  return rows;
}

}  // namespace

Table kernels_view(const Run& run) {
  const std::vector<KernelRow> rows = kernel_rows(run);
  return table_of("kernels", rows, has_several_files(rows));
}

LongestKernels longest_kernels(const Run& run, std::size_t most_rows) {
  std::vector<KernelRow> rows = kernel_rows(run);
  const std::size_t all_rows = rows.size();
  const bool shows_profile = has_several_files(rows);
  std::ranges::stable_sort(rows, std::greater{}, &KernelRow::total_us);
  rows.resize(std::min(all_rows, most_rows));
  return {table_of("kernels", rows, shows_profile), all_rows};
}

std::size_t count_kernel_rows(const Run& run) {
  std::size_t count = kernel_figures(run).size();
  for (const KernelProfile& profile : run.kernel_profiles) {
    if (profile.context == Context::kCaptured) continue;
    for (const KernelTotal& total : profile.kernels) count += is_imported_copy(profile, total) ? 0 : 1;
  }
  return count;
}

Table copies_view(const Run& run) {
  std::vector<KernelRow> rows;
  for (const KernelProfile& profile : run.kernel_profiles) add_rows(run, profile, true, rows);
  return table_of("copies", rows, has_several_files(rows));
}

}  // namespace fusescope
