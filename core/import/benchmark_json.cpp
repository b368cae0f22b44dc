#include "core/import/benchmark_json.h"

#include <algorithm>

#include "core/import/axes_table.h"
#include "core/model/strings.h"

namespace fusescope {
namespace {

constexpr double kUsPerSecond = 1e6;

// NVBench writes its numbers as text, but for the first versions.
std::optional<double> number_in(const Json& value) {
  if (value.is_string()) return parse_number(value.get<std::string>());
  return value.is_number() ? std::optional(value.get<double>()) : std::nullopt;
}

std::string text_of(const Json& value) {
  return value.is_string() ? value.get<std::string>() : json_text(value);
}

// Summaries are a list with tags, or before 2022 an object with long names.
std::optional<double> summary_of(const Json& state, const char* tag, const char* old_name) {
  const Json summaries = state.value("summaries", Json());
  if (summaries.is_object())
    return summaries.contains(old_name) ? number_in(summaries.at(old_name).at("value").at("value"))
                                        : std::nullopt;
  for (const Json& summary : summaries) {
    if (summary.at("tag") != tag) continue;
    for (const Json& entry : summary.at("data")) {
      if (entry.at("name") == "value") return number_in(entry.at("value"));
    }
  }
  return std::nullopt;
}

AxesRow nvbench_row(const Json& state, const Json& devices) {
  AxesRow row;
  for (const Json& device : devices) {
    if (devices.size() > 1 && device.at("id") == state.value("device", Json()))
      row.axes.push_back({"device", text_of(device.at("id")) + " " + text_of(device.at("name"))});
  }
  const Json axes = state.value("axis_values", Json());
  for (const auto& item : axes.items()) {
    const Json& axis = item.value();
    row.axes.push_back({axes.is_object() ? item.key() : text_of(axis.at("name")), text_of(axis.at("value")),
                        axis.at("type") == "string" ? std::nullopt : number_in(axis.at("value"))});
  }
  const auto cold_s = summary_of(state, "nv/cold/time/gpu/mean", "Average GPU Time (Cold)");
  const auto seconds =
      cold_s ? cold_s : summary_of(state, "nv/batch/time/gpu/mean", "Average GPU Time (Batch)");
  row.point.cache = std::string(seconds && !cold_s ? kWarm : kCold);
  if (!seconds) {
    row.point.status =
        Status::skipped(state.value("is_skipped", false) ? text_of(state.value("skip_reason", Json("")))
                                                         : "it has no GPU time");
    return row;
  }
  row.point.value = *seconds * kUsPerSecond;
  const auto bytes_per_s =
      summary_of(state, "nv/cold/bw/global/bytes_per_second", "Average Global Memory Throughput");
  if (bytes_per_s && cold_s) row.point.bytes = as_integer(*bytes_per_s * *cold_s);
  return row;
}

// A shape stands on the axis as its number of elements, and so may share its place with another.
std::optional<double> size_in(const Json& value) {
  if (value.is_number()) return value.get<double>();
  if (!value.is_array() || value.empty() ||
      !std::all_of(value.begin(), value.end(), [](const Json& item) { return item.is_number(); }))
    return std::nullopt;
  double elements = 1;
  for (const double length : value) elements *= length;
  return elements;
}

AxesRow pytest_row(const Json& benchmark) {
  AxesRow row;
  const std::string name = benchmark.at("name");
  const Json parameters = benchmark.value("params", Json());
  for (const auto& item : parameters.items())
    row.axes.push_back({item.key(), text_of(item.value()), size_in(item.value())});
  // The test's own id is the better label, where a parameter could not be written.
  const bool is_legible = std::ranges::none_of(
      row.axes, [](const AxisValue& axis) { return contains(axis.text, "UNSERIALIZABLE"); });
  if (row.axes.empty() || !is_legible) row.axes = {{"", name}};
  const Json& stats = benchmark.at("stats");
  row.point.value = stats.at("mean").get<double>() * kUsPerSecond;
  if (stats.value("q1", Json()).is_number() && stats.value("q3", Json()).is_number()) {
    row.point.low = stats["q1"].get<double>() * kUsPerSecond;
    row.point.high = stats["q3"].get<double>() * kUsPerSecond;
  }
  const Json extra = benchmark.value("extra_info", Json());
  if (extra.contains("IOBytes")) row.point.bytes = as_integer(number_in(extra["IOBytes"]));
  return row;
}

}  // namespace

std::int64_t add_benchmarks(const Json& header, const std::vector<Json>& benchmarks, Imported& file) {
  std::int64_t damaged = 0;
  std::vector<std::pair<std::string, std::vector<AxesRow>>> groups;
  const auto add_row = [&](const std::string& name, AxesRow row) {
    const auto group = std::ranges::find(groups, name, [](const auto& entry) { return entry.first; });
    (group == groups.end() ? groups.emplace_back(name, std::vector<AxesRow>{}) : *group)
        .second.push_back(std::move(row));
  };
  for (const Json& benchmark : benchmarks) {
    try {
      const std::string name = benchmark.at("name");
      if (benchmark.contains("stats")) {
        add_row(name.substr(0, name.find('[')), pytest_row(benchmark));
        file.add_format("pytest-benchmark JSON");
        continue;
      }
      for (const Json& state : benchmark.at("states"))
        add_row(name, nvbench_row(state, header.value("devices", Json::array())));
      file.add_format("NVBench JSON");
    } catch (const Json::exception&) {
      ++damaged;
    }
  }
  for (const auto& [name, rows] : groups) file.run.sweeps.push_back(sweep_of(name, "us", rows));
  if (!groups.empty())
    file.add_remark("means",
                    "Its values are means, not medians. Where they have bounds, those are the quartiles");
  return damaged;
}

}  // namespace fusescope
