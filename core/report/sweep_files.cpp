#include "core/report/sweep_files.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>

#include "core/model/strings.h"
#include "core/pages/sweep_plot.h"
#include "core/pages/tables.h"
#include "core/report/html.h"
#include "core/report/svg.h"
#include "core/report/text.h"
#include "core/views/sweep_tables.h"

namespace fusescope {
namespace {

// One line for each note, since most hold for a whole range of sizes.
std::string notes_text(const SweepCurves& all) {
  std::map<std::string, std::set<double>> sizes_by_note;
  for (const Curve& curve : all.curves) {
    for (const CurvePoint& point : curve.points) {
      if (point.note) sizes_by_note[*point.note].insert(point.x());
    }
  }
  std::string text;
  for (const auto& [note, sizes] : sizes_by_note) {
    const std::string last = sizes.size() > 1 ? " to " + size_text(*sizes.rbegin()) : "";
    text += paragraph_text(fmt::format("Note on points at {} = {}{}: {}", all.sweep->x_name,
                                       size_text(*sizes.begin()), last, note));
  }
  return text;
}

// Some file systems ignore case.
std::string unused_stem(const std::string& name, std::set<std::string>& used) {
  for (int number = 1;; ++number) {
    std::string stem = file_stem(name) + (number > 1 ? fmt::format("-{}", number) : "");
    if (used.insert(lower_case(stem)).second) return stem;
  }
}

struct SweepFiles {
  OutputFile table;
  OutputFile points;
  OutputFile plot;
};

std::vector<SweepFiles> sweep_files(const std::vector<std::string>& names,
                                    const std::filesystem::path& folder) {
  const auto are_points = [](std::string_view start) {
    return start.starts_with(R"("sweep","series","cache",)");
  };
  const auto is_plot = [](std::string_view start) {
    return start.starts_with(R"(<svg xmlns="http://www.w3.org/2000/svg" class="drawing" role="img")");
  };
  std::set<std::string> used;
  std::vector<SweepFiles> files;
  for (const std::string& name : names) {
    const std::string stem = unused_stem(name, used);
    const std::filesystem::path points = folder / (stem + ".points.csv");
    // Triton's layout has no room for a mark. Ours starts with the quoted x_name of the points beside it.
    const auto is_table = [=](std::string_view start) {
      const std::string beside = file_start(points);
      return start.starts_with('"') && start.find('"', 1) != std::string_view::npos && are_points(beside) &&
             contains(beside, fmt::format(",{},", start.substr(0, start.find('"', 1) + 1)));
    };
    files.push_back(
        {{folder / (stem + ".csv"), is_table}, {points, are_points}, {folder / (stem + ".svg"), is_plot}});
  }
  return files;
}

}  // namespace

std::string sweep_text(const Run& run, const Sweep& sweep) {
  const SweepCurves all = curves_of(run, sweep);
  std::string text = paragraph_text(sweep.name + (all.device != nullptr ? " on " + all.device->name : ""));
  text += table_text(points_table(all));
  std::string remarks = notes_text(all);
  for (const SweepEvent& event : all.events) {
    remarks +=
        paragraph_text(fmt::format("{}: {}.", event.passed_curve ? "Crossover" : "Change", event.text));
  }
  return remarks.empty() ? text : text + "\n" + remarks;
}

void prepare_sweep_folder(const std::vector<std::string>& names, const std::filesystem::path& folder,
                          const Replacing& replacing) {
  make_folder(folder);
  for (const auto& [table, points, plot] : sweep_files(names, folder)) {
    for (const OutputFile* file : {&table, &points, &plot}) file->check(replacing);
  }
  report_file(folder / "report.html").check(replacing);
}

void save_sweep(const Run& run, const std::filesystem::path& folder, const Replacing& replacing) {
  prepare_sweep_folder(sweep_names(run), folder, replacing);
  const std::vector<SweepFiles> files = sweep_files(sweep_names(run), folder);
  for (std::size_t index = 0; index < files.size(); ++index) {
    const SweepCurves curves = curves_of(run, run.sweeps[index]);
    files[index].table.write(table_csv(triton_table(curves)), replacing);
    files[index].points.write(table_csv(points_table(curves)), replacing);
    files[index].plot.write(drawing_svg(plot_drawing(sweep_plot(curves, sweep_modes(curves).front()))),
                            replacing);
  }
  report_file(folder / "report.html")
      .write(report_html(run, run.sweeps.size() == 1 ? run.sweeps.front().name : "Sweeps"), replacing);
}

std::vector<std::string> sweep_names(const Run& run) {
  std::vector<std::string> names(run.sweeps.size());
  std::ranges::transform(run.sweeps, names.begin(), &Sweep::name);
  return names;
}

}  // namespace fusescope
