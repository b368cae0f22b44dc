#include "core/import/axes_table.h"

#include <algorithm>
#include <map>
#include <set>

#include "core/model/strings.h"

namespace fusescope {
namespace {

struct AxisSummary {
  std::set<std::string> texts;
  std::size_t numbers = 0;
  std::map<double, std::set<std::string>> texts_by_x;

  [[nodiscard]] bool tells_points_apart() const {
    return std::ranges::any_of(texts_by_x, [](const auto& entry) { return entry.second.size() > 1; });
  }
};

}  // namespace

Sweep sweep_of(const std::string& name, std::optional<std::string> unit, const std::vector<AxesRow>& rows) {
  std::map<std::string, AxisSummary> axes;
  for (const AxesRow& row : rows) {
    for (const AxisValue& axis : row.axes) {
      axes[axis.name].texts.insert(axis.text);
      axes[axis.name].numbers += axis.number ? 1 : 0;
    }
  }
  std::optional<std::string> x_name;
  for (const AxisValue& axis : rows.front().axes) {
    const AxisSummary& summary = axes[axis.name];
    if (summary.numbers == rows.size() && (!x_name || summary.texts.size() > axes[*x_name].texts.size()))
      x_name = axis.name;
  }
  const auto x_of = [&](const AxesRow& row) {
    const auto axis = std::ranges::find(row.axes, x_name, &AxisValue::name);
    return axis == row.axes.end() ? 0 : axis->number.value_or(0);
  };
  for (const AxesRow& row : rows) {
    for (const AxisValue& axis : row.axes) axes[axis.name].texts_by_x[x_of(row)].insert(axis.text);
  }
  std::set<std::string> labelling{""};
  for (const auto& [axis, summary] : axes) {
    if (summary.tells_points_apart()) labelling.insert(axis);
  }

  Sweep sweep{.name = name, .x_name = x_name.value_or("no axis"), .unit = std::move(unit)};
  for (const AxesRow& row : rows) {
    std::vector<std::string> labels;
    for (const AxisValue& axis : row.axes) {
      if (labelling.contains(axis.name))
        labels.push_back(axis.name.empty() ? axis.text : axis.name + "=" + axis.text);
    }
    SweepPoint& point = sweep.points.emplace_back(row.point);
    point.series = labels.empty() ? name : joined(labels, ", ");
    point.x = x_of(row);
  }
  return sweep;
}

}  // namespace fusescope
