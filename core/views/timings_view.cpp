#include "core/regions/compare/comparison.h"
#include "core/views/kernel_columns.h"
#include "core/views/views.h"

namespace fusescope {
namespace {

struct TimingRow {
  const Region* region = nullptr;
  const Measurement* measurement = nullptr;
  std::string_view cache;
  std::optional<double> device_us;
  std::optional<double> wall_us;
  std::optional<double> wall_iqr_us;
  Bandwidth bandwidth;
};

std::vector<TimingRow> timing_rows(const Run& run) {
  std::vector<TimingRow> rows;
  for (const Comparison& comparison : compare_regions(run)) {
    for (const Measurement* measurement : comparison.measurements) {
      for (const std::string_view cache : {kCold, kWarm}) {
        TimingRow row{comparison.region, measurement, cache, median_us(*measurement, cache)};
        row.bandwidth =
            bandwidth_of(run, comparison.device, row.region->traffic, row.device_us, cache == kCold);
        if (cache == kWarm) row.wall_us = median_us(*measurement, kWall);
        if (row.wall_us)
          row.wall_iqr_us = *interquartile_range(measurement->valid_durations_ns(kWall)) / 1000;
        rows.push_back(std::move(row));
      }
    }
  }
  return rows;
}

std::optional<std::size_t> kernel_count(const TimingRow& row) {
  if (row.measurement->kernels.empty() && row.device_us != 0) return std::nullopt;
  return row.measurement->kernels.size();
}

std::optional<std::string> stopped_on(const TimingRow& row) {
  const Series* series = row.measurement->find_series(row.cache);
  return series == nullptr ? std::nullopt : std::optional(series->stopped_on);
}

}  // namespace

Table timings_view(const Run& run) {
  const std::vector<TimingRow> rows = timing_rows(run);
  TableBuilder table("timings", rows);
  table.primary("region", "Region", "The region's id.", [](const TimingRow& row) { return row.region->id; });
  table.detail("device", "Device", "Where it ran.", [](const TimingRow& row) { return row.region->device; });
  table.primary("provider", "Provider", "How the region was run.",
                [](const TimingRow& row) { return row.measurement->provider; });
  table.primary("cache", "Cache", "Cold: the cache was flushed before each call. Warm: it was not.",
                &TimingRow::cache);
  table.primary(
      "device_us", "Device", Unit::kMicroseconds,
      "The median sum of a call's kernel, copy and memset durations. On the CPU, the call's duration.",
      &TimingRow::device_us);
  table.primary("wall_us", "Wall", Unit::kMicroseconds,
                "The median time per call of back-to-back calls, host work included.", &TimingRow::wall_us);
  table.primary("wall_iqr_us", "Wall IQR", Unit::kMicroseconds,
                "The interquartile range of wall time, in us.", &TimingRow::wall_iqr_us);
  table.primary("kernels", "Kernels", Unit::kCount, "Launches per call.", kernel_count);
  add_bandwidth_columns(table);
  table.primary("peak_memory_bytes", "Peak memory", Unit::kBytes,
                "The most memory that one call holds beyond its inputs.",
                [](const TimingRow& row) { return row.measurement->peak_memory_bytes; });
  table.primary("checked", "Checked", "Whether the values were compared with eager's and agree.",
                [](const TimingRow& row) { return row.measurement->checked; });
  table.primary("status", "Status", "ok, or the reason why there are no times.",
                [](const TimingRow& row) { return row.measurement->status; });
  table.detail("samples", "Samples", Unit::kCount, "Valid samples behind the device time.",
               [](const TimingRow& row) { return row.measurement->valid_durations_ns(row.cache).size(); });
  table.detail("stopped_on", "Stopped on", "What ended sampling: precision, time or count.", stopped_on);
  table.detail("program", "Program", "Which form of the region the provider was given.",
               [](const TimingRow& row) { return row.measurement->program; });
  table.primary("note", "Note", "Why the bandwidth needs care.",
                [](const TimingRow& row) { return row.bandwidth.note; });
  return table.take();
}

}  // namespace fusescope
