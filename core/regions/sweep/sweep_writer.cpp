#include "core/regions/sweep/sweep_writer.h"

#include <algorithm>

#include "core/model/error.h"
#include "core/regions/sweep/points.h"

namespace fusescope {
namespace {

std::vector<std::string> schedulers_of(const Run& results, const Measurement& measurement) {
  std::vector<std::string> schedulers;
  for (const SegmentGraph& graph : results.graphs) {
    if (graph.region != measurement.region || graph.provider != measurement.provider) continue;
    for (const Segment& segment : graph.segments) schedulers.push_back(segment.scheduler.value_or("unknown"));
  }
  return schedulers;
}

}  // namespace

void SweepWriter::add(const Run& results) {
  if (!results.devices.empty()) sweep_.device = results.devices.front().id;
  Run part{
      .facts = results.facts, .devices = results.devices, .problems = results.problems, .sweeps = {sweep_}};
  for (const Measurement& measurement : results.measurements) {
    const auto region = std::ranges::find(results.regions, measurement.region, &Region::id);
    const auto bytes = region == results.regions.end() ? std::nullopt : total_bytes(region->traffic);
    for (SweepPoint& point : points_of(measurement, std::stod(measurement.region), bytes, caches_)) {
      point.schedulers = schedulers_of(results, measurement);
      if (measurement.ok() && !measurement.checked && !point.note)
        point.note = "its values could not be checked";
      part.sweeps.front().points.push_back(std::move(point));
    }
    any_ok_ |= measurement.ok();
    if (!measurement.ok() && !failure_)
      failure_ = measurement.provider + " at " + measurement.region + ": " + measurement.status.text();
  }
  writer_.commit(part);
}

void SweepWriter::add_failure(std::int64_t size, const std::vector<std::string>& providers,
                              const Status& status) {
  Run results;
  for (const std::string& provider : providers)
    results.measurements.push_back({std::to_string(size), provider, status});
  add(results);
}

void SweepWriter::check_any_measured() const {
  if (failure_ && !any_ok_) throw MeasureError("No point could be measured. The first was " + *failure_);
}

}  // namespace fusescope
