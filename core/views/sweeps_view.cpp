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

// `median`, `low` and `high` need only keys and titles. A null quantity is the sweep's headline.
void add_spread(Table& table, const std::vector<SweepRow>& rows, Quantity quantity, Column median, Column low,
                Column high) {
  for (Column* bound : {&low, &high}) {
    bound->unit = median.unit;
    bound->primary = median.primary;
    bound->help = bound == &low ? "The 0.2 quantile, or an imported lower bound."
                                : "The 0.8 quantile, or an imported upper bound.";
  }
  table.columns.insert(table.columns.end(), {std::move(median), std::move(low), std::move(high)});
  for (std::size_t index = 0; index < rows.size(); ++index) {
    const auto& spread = rows[index].point->*(quantity != nullptr ? quantity : rows[index].all->headline);
    std::vector<Cell>& cells = table.rows[index];
    if (spread) {
      cells.insert(cells.end(), {spread->value, to_cell(spread->low), to_cell(spread->high)});
    } else {
      cells.resize(cells.size() + 3);
    }
  }
}

Table table_of(const std::vector<SweepRow>& rows) {
  Table table{"sweeps", {}, std::vector<std::vector<Cell>>(rows.size())};
  const auto add = [&](Column column, Cell (*get)(const SweepRow&)) {
    table.columns.push_back(std::move(column));
    for (std::size_t index = 0; index < rows.size(); ++index) table.rows[index].push_back(get(rows[index]));
  };
  // A measured point's value repeats one of its other figures.
  const bool imported = std::ranges::any_of(rows, [](const SweepRow& row) { return row.all->is_imported(); });
  add({"sweep", "Sweep", Unit::kText, true, "The name of the sweep."},
      [](const SweepRow& row) { return to_cell(row.all->sweep->name); });
  add({"series", "Series", Unit::kText, true, "The provider or function."},
      [](const SweepRow& row) { return to_cell(row.point->source->series); });
  add({"cache", "Cache", Unit::kText, true, "Cold samples follow a flush of the cache."},
      [](const SweepRow& row) { return to_cell(row.point->source->cache); });
  add({"x", "x", Unit::kCount, true, "The size."},
      [](const SweepRow& row) { return size_cell(row.point->x()); });
  add({"x_name", "Axis", Unit::kText, false, "What the size is of."},
      [](const SweepRow& row) { return to_cell(row.all->sweep->x_name); });
  add_spread(
      table, rows, nullptr,
      {"value", "Value", Unit::kCount, imported, "GB/s, time where bytes are unknown, or what was imported."},
      {"low", "Low"}, {"high", "High"});
  add({"unit", "Unit", Unit::kText, imported, "Of the value. An imported file may not name it."},
      [](const SweepRow& row) { return to_cell(row.all->headline_unit); });
  add_spread(table, rows, &CurvePoint::time_us,
             {"device_us", "Device", Unit::kMicroseconds, true, "The median device time of one call."},
             {"low_us", "q0.2"}, {"high_us", "q0.8"});
  add_spread(table, rows, &CurvePoint::gb_per_s,
             {"gb_per_s", "GB/s", Unit::kGbPerS, true, "Bytes over the median device time."},
             {"low_gb_per_s", "GB/s q0.2"}, {"high_gb_per_s", "GB/s q0.8"});
  add({"peak_percent", "% peak", Unit::kPercent, true, "GB/s against the device's peak. Never clamped."},
      [](const SweepRow& row) { return to_cell(row.point->peak_percent); });
  add({"bytes", "Bytes", Unit::kBytes, false, "What one call reads and writes."},
      [](const SweepRow& row) { return to_cell(row.point->source->bytes); });
  add({"samples", "Samples", Unit::kCount, false, "The samples behind the figures."},
      [](const SweepRow& row) {
        return row.point->time_us ? to_cell(row.point->source->samples_ns.size()) : Cell();
      });
  add({"kernels", "Kernels", Unit::kCount, true, "Launches per call."},
      [](const SweepRow& row) { return to_cell(row.point->source->kernels); });
  add({"schedulers", "Schedulers", Unit::kText, true, "Of the provider's segments."},
      [](const SweepRow& row) {
        return row.point->source->schedulers.empty() ? Cell() : Cell(row.point->source->schedulers);
      });
  add({"status", "Status", Unit::kText, true, "\"ok\", or why the point has no figures."},
      [](const SweepRow& row) { return to_cell(row.point->source->status); });
  add({"crossover", "Crossover", Unit::kText, false, "The series that this one has passed by this size."},
      [](const SweepRow& row) { return to_cell(row.crossover); });
  add({"change", "Change", Unit::kText, false, "How schedulers or kernel count differ from the size before."},
      [](const SweepRow& row) { return to_cell(row.change); });
  add({"note", "Note", Unit::kText, false, "Why the figures need care."},
      [](const SweepRow& row) { return to_cell(row.point->note); });
  add({"region", "Region", Unit::kText, false, "The region that was resized."},
      [](const SweepRow& row) { return to_cell(row.all->sweep->region); });
  add({"device", "Device", Unit::kText, false, "Where it ran."},
      [](const SweepRow& row) { return to_cell(row.all->sweep->device); });
  return table;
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
      "kind", "Kind", Unit::kText, "A change is one of schedulers or of kernel count.",
      [](const SweepEvent& event) { return std::string(event.passed_curve ? "crossover" : "change"); });
  table.primary("text", "What happens", Unit::kText, "A crossover needs a clear lead on both sides.",
                &SweepEvent::text);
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
