#include "core/report/sweep_files.h"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <map>
#include <set>

#include "core/draw/sweep_plot.h"
#include "core/model/error.h"
#include "core/report/html.h"
#include "core/report/text.h"
#include "core/views/sweep_tables.h"

namespace fusescope {
namespace {

constexpr std::size_t kLongestStem = 100;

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
    text += printable(fmt::format("Note on points at {} = {}{}: {}", all.sweep->x_name,
                                  size_text(*sizes.begin()), last, note));
    text += '\n';
  }
  return text;
}

// Some file systems ignore case.
std::string unused_stem(const std::string& name, std::set<std::string>& used) {
  for (int number = 1;; ++number) {
    std::string stem = file_stem(name) + (number > 1 ? fmt::format("-{}", number) : "");
    std::string folded = stem;
    for (char& letter : folded) letter = static_cast<char>(std::tolower(letter));
    if (used.insert(folded).second) return stem;
  }
}

}  // namespace

std::string sweep_text(const Run& run, const Sweep& sweep) {
  const SweepCurves all = curves_of(run, sweep);
  std::string text = printable(sweep.name + (all.device != nullptr ? " on " + all.device->name : "")) + "\n";
  text += table_text(points_table(all));
  std::string remarks = notes_text(all);
  for (const SweepEvent& event : all.events) {
    remarks += fmt::format("{}: {}.\n", event.passed_curve ? "Crossover" : "Change", printable(event.text));
  }
  return remarks.empty() ? text : text + "\n" + remarks;
}

std::string sweep_csv(const Run& run, const Sweep& sweep) {
  const SweepCurves all = curves_of(run, sweep);
  Table table{.columns = {{.key = sweep.x_name}}};
  for (const Curve& curve : all.curves) {
    table.columns.push_back(
        {.key = curve.label + (all.headline_unit ? " (" + *all.headline_unit + ")" : "")});
  }
  for (const double x : all.sizes) {
    std::vector<Cell>& row = table.rows.emplace_back(1, size_cell(x));
    for (const Curve& curve : all.curves) {
      const CurvePoint* point = curve.at(x);
      Cell& cell = row.emplace_back();
      if (point != nullptr && point->*all.headline) cell = (point->*all.headline)->value;
    }
  }
  return table_csv(table);
}

std::string file_stem(std::string_view name) {
  std::string stem;
  for (const unsigned char letter : name.substr(0, kLongestStem)) {
    if (letter < 0x80 && (std::isalnum(letter) != 0 || letter == '_')) {
      stem += static_cast<char>(letter);
    } else if (!stem.empty() && stem.back() != '-') {
      stem += '-';
    }
  }
  if (stem.ends_with('-')) stem.pop_back();
  return stem.empty() ? "sweep" : stem;
}

void make_folder(const std::filesystem::path& folder) {
  std::error_code error;
  std::filesystem::create_directories(folder, error);
  if (error) {
    throw InputError(
        fmt::format("Cannot make the folder {}: {}. Choose another path.", folder.string(), error.message()));
  }
}

void save_sweep(const Run& run, const std::filesystem::path& folder) {
  make_folder(folder);
  std::set<std::string> used;
  for (const Sweep& sweep : run.sweeps) {
    const std::string stem = unused_stem(sweep.name, used);
    write_export(folder / (stem + ".csv"), sweep_csv(run, sweep));
    const SweepCurves curves = curves_of(run, sweep);
    write_export(folder / (stem + ".points.csv"), table_csv(points_table(curves)));
    write_export(folder / (stem + ".svg"),
                 drawing_svg(plot_drawing(sweep_plot(curves, sweep_modes(curves).front()))));
  }
  write_export(folder / "report.html",
               report_html(run, run.sweeps.size() == 1 ? run.sweeps.front().name : "Sweeps"));
}

}  // namespace fusescope
