#include <algorithm>
#include <cmath>

#include "core/views/sweep_tables.h"
#include "core/views/table_builder.h"
#include "core/views/views.h"

namespace fusescope {
namespace {

struct SweepRow {
  const SweepCurves* all;
  const CurvePoint* point;
  std::optional<std::string> crossover;
  std::optional<std::string> change;
};

void add_rows(std::vector<SweepRow>& rows, const SweepCurves& all) {
  for (std::size_t curve = 0; curve < all.curves.size(); ++curve) {
    for (const CurvePoint& point : all.curves[curve].points) {
      SweepRow& row = rows.emplace_back(SweepRow{&all, &point});
      for (auto next = std::ranges::lower_bound(all.events, point.x(), {}, &SweepEvent::to_x);
           next != all.events.end() && next->to_x == point.x(); ++next) {
        const SweepEvent& event = *next;
        if (event.curve != curve) continue;
        std::optional<std::string>& text = event.passed_curve ? row.crossover : row.change;
        text = (text ? *text + "; " : "") + event.text;
      }
    }
  }
}

// A null quantity is the sweep's headline.
void add_spread(TableBuilder<SweepRow>& table, Quantity quantity, const Column& median, const Column& low,
                const Column& high) {
  const auto add = [&](const Column& column, const std::string& help, auto part) {
    table.add_if(median.primary, column.key, column.title, median.unit, help, [&](const SweepRow& row) {
      const auto& spread = row.point->*(quantity != nullptr ? quantity : row.all->headline);
      return spread ? to_cell(*spread.*part) : Cell();
    });
  };
  add(median, median.help, &Spread::value);
  add(low, "The 0.2 quantile, or an imported lower bound.", &Spread::low);
  add(high, "The 0.8 quantile, or an imported upper bound.", &Spread::high);
}

template <typename T>
auto of_point(T SweepPoint::*member) {
  return [member](const SweepRow& row) { return row.point->source->*member; };
}

template <typename T>
auto of_sweep(T Sweep::*member) {
  return [member](const SweepRow& row) { return row.all->sweep->*member; };
}

Table table_of(const std::vector<SweepRow>& rows) {
  TableBuilder table("sweeps", rows);
  // A measured point's value repeats one of its other figures.
  const bool imported = std::ranges::any_of(rows, [](const SweepRow& row) { return row.all->is_imported(); });
  table.primary("sweep", "Sweep", "The name of the sweep.", of_sweep(&Sweep::name));
  table.primary("series", "Series", "The provider or function.", of_point(&SweepPoint::series));
  table.primary("cache", "Cache", "Cold samples follow a flush of the cache.", of_point(&SweepPoint::cache));
  table.primary("x", "x", Unit::kCount, "The size.",
                [](const SweepRow& row) { return size_cell(row.point->x()); });
  table.detail("x_name", "Axis", "What the size is of.", of_sweep(&Sweep::x_name));
  add_spread(
      table, nullptr,
      {"value", "Value", Unit::kCount, imported, "GB/s, time where bytes are unknown, or what was imported."},
      {"low", "Low"}, {"high", "High"});
  table.add_if(imported, "unit", "Unit", "Of the value. An imported file may not name it.",
               [](const SweepRow& row) { return row.all->headline_unit; });
  add_spread(table, &CurvePoint::time_us,
             {"device_us", "Device", Unit::kMicroseconds, true, "The median device time of one call."},
             {"low_us", "q0.2"}, {"high_us", "q0.8"});
  add_spread(table, &CurvePoint::gb_per_s,
             {"gb_per_s", "GB/s", Unit::kGbPerS, true, "Bytes over the median device time."},
             {"low_gb_per_s", "GB/s q0.2"}, {"high_gb_per_s", "GB/s q0.8"});
  table.primary("peak_percent", "% peak", Unit::kPercent, "GB/s against the device's peak. Never clamped.",
                [](const SweepRow& row) { return row.point->peak_percent; });
  table.detail("bytes", "Bytes", Unit::kBytes, "What one call reads and writes.",
               of_point(&SweepPoint::bytes));
  table.detail("samples", "Samples", Unit::kCount, "The samples behind the figures.",
               [](const SweepRow& row) {
                 return row.point->time_us ? to_cell(row.point->source->samples_ns.size()) : Cell();
               });
  table.primary("kernels", "Kernels", Unit::kCount, "Launches per call.", of_point(&SweepPoint::kernels));
  table.primary("schedulers", "Schedulers", "Of the provider's segments.", [](const SweepRow& row) {
    return row.point->source->schedulers.empty() ? Cell() : Cell(row.point->source->schedulers);
  });
  table.primary("status", "Status", "\"ok\", or why the point has no figures.",
                of_point(&SweepPoint::status));
  table.detail("crossover", "Crossover", "The series that this one has passed by this size.",
               &SweepRow::crossover);
  table.detail("change", "Change", "How schedulers or kernel count differ from the size before.",
               &SweepRow::change);
  table.detail("note", "Note", "Why the figures need care.",
               [](const SweepRow& row) { return row.point->note; });
  table.detail("region", "Region", "The region that was resized.", of_sweep(&Sweep::region));
  table.detail("device", "Device", "Where it ran.", of_sweep(&Sweep::device));
  return table.take();
}

}  // namespace

Cell size_cell(double x) {
  return x == std::trunc(x) && std::abs(x) < 0x1p63 ? Cell(static_cast<std::int64_t>(x)) : Cell(x);
}

Table points_table(const SweepCurves& curves) {
  std::vector<SweepRow> rows;
  add_rows(rows, curves);
  std::ranges::stable_sort(rows, {}, [](const SweepRow& row) { return row.point->x(); });
  Table table = table_of(rows);
  table.columns[table.column_index("sweep")].primary = false;
  table.columns[table.column_index("x")].title = curves.sweep->x_name;
  return table;
}

Table events_table(const SweepCurves& curves) {
  TableBuilder table("sweep events", curves.events);
  table.primary("x", curves.sweep->x_name, Unit::kCount, "The first size at which the new state holds.",
                [](const SweepEvent& event) { return size_cell(event.to_x); });
  table.primary(
      "kind", "Kind", "A change is one of schedulers or of kernel count.",
      [](const SweepEvent& event) { return std::string(event.passed_curve ? "crossover" : "change"); });
  table.primary("text", "What happens", "A crossover needs a clear lead on both sides.", &SweepEvent::text);
  return table.take();
}

Table sweeps_view(const Run& run) {
  std::vector<SweepCurves> sweeps;
  sweeps.reserve(run.sweeps.size());
  std::vector<SweepRow> rows;
  for (const Sweep& sweep : run.sweeps) add_rows(rows, sweeps.emplace_back(curves_of(run, sweep)));
  return table_of(rows);
}

}  // namespace fusescope
