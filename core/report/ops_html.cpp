#include <algorithm>
#include <map>

#include "core/model/strings.h"
#include "core/pages/op_plots.h"
#include "core/report/markup.h"
#include "core/report/sections.h"
#include "core/timeline/timeline_queries.h"
#include "core/trace/module_tree.h"
#include "core/trace/op_links.h"
#include "core/views/table_builder.h"
#include "core/views/views.h"
#include "core/views/wording.h"
#include "embedded/module_mustache.h"
#include "embedded/ops_mustache.h"

namespace fusescope {
namespace {

constexpr std::size_t kMostModules = 400;

double module_us(const ModuleFigures& figures) { return figures.forward_us + figures.backward_us; }

// The costliest modules, in the order of the tree. A parent costs at least what its child does, and so stays.
std::vector<ModuleFigures> costliest_modules(std::vector<ModuleFigures> modules, std::size_t most) {
  if (modules.size() <= most) return modules;
  std::vector<std::pair<double, std::size_t>> ranked;
  ranked.reserve(modules.size());
  for (const ModuleFigures& figures : modules) ranked.emplace_back(-module_us(figures), ranked.size());
  std::ranges::sort(ranked);
  ranked.resize(most);
  std::ranges::sort(ranked, {}, [](const auto& entry) { return entry.second; });
  std::vector<ModuleFigures> kept;
  kept.reserve(most);
  for (const auto& entry : ranked) kept.push_back(modules[entry.second]);
  return kept;
}

std::string modules_html(const RealStep& step, const std::vector<ModuleFigures>& modules) {
  constexpr std::size_t kLongestModuleBytes = 80;
  std::string html;
  for (std::size_t index = 0; index < modules.size(); ++index) {
    const ModuleFigures& figures = modules[index];
    const TracedModule& module = *figures.module;
    const std::string prefix = module.parent.value_or("") + ".";
    const std::string_view name =
        std::string_view(module.path).substr(module.path.starts_with(prefix) ? prefix.size() : 0);
    html += render(
        embedded::kModuleMustache,
        {{"depth", std::to_string(figures.depth)},
         {"has_children", index + 1 < modules.size() && modules[index + 1].depth > figures.depth},
         {"name", shortened(name, kLongestModuleBytes)},
         {"class",
          contains(name, module.class_name) ? "" : shortened(module.class_name, kLongestModuleBytes)},
         {"forward", time_text(figures.forward_us)},
         {"backward", time_text(figures.backward_us)},
         {"percent", step.step_ns() > 0 ? rounded_text(1e5 * module_us(figures) / step.step_ns()) : "0"}});
  }
  return html;
}

// Each module's position among those that are shown, or that of the nearest one around it.
std::map<std::string, std::size_t> module_places(const RealStep& step,
                                                 const std::vector<ModuleFigures>& shown) {
  std::map<std::string, std::size_t> places;
  for (const ModuleFigures& figures : shown) places.emplace(figures.module->path, &figures - shown.data());
  for (const TracedModule& module : step.modules) {  // Parents come first.
    if (module.parent && places.contains(*module.parent))
      places.emplace(module.path, places.at(*module.parent));
  }
  return places;
}

// The ops view of the costliest ops, with the region of each.
Table ops_with_regions(const Run& run, const RealStep& step) {
  Table table = ops_table({&step, 1}, room::kMostRows);
  // The figures come before the line, which a narrow window cuts off.
  const auto names = static_cast<std::ptrdiff_t>(table.column_index("source"));
  const auto figures = static_cast<std::ptrdiff_t>(table.column_index("count"));
  const auto rest = static_cast<std::ptrdiff_t>(table.column_index("dtype"));
  const auto reorder = [&](auto& row) {
    std::rotate(row.begin() + names, row.begin() + figures, row.begin() + rest);
  };
  reorder(table.columns);
  std::ranges::for_each(table.rows, reorder);
  table.columns.push_back({"region", "Region", Unit::kText, true, "The region that was cut from its line."});
  for (std::size_t row = 0; row < table.rows.size(); ++row) {
    const Region* region = region_of(run, step, step.ops[row]);
    table.rows[row].push_back(region != nullptr ? Cell(region->id) : Cell());
  }
  return with_region_names(std::move(table), run);
}

std::string step_ops_html(ReportPage& page, const RealStep& step, std::size_t sharers) {
  const std::vector<ModuleFigures> all_modules = module_tree(step);
  const std::vector<ModuleFigures> modules = costliest_modules(all_modules, kMostModules / sharers);
  const std::map<std::string, std::size_t> places = module_places(step, modules);
  const std::vector<std::optional<SpanId>> longest = longest_work_of_each(
      page.timeline, step, std::span(step.ops).first(std::min(step.ops.size(), room::kMostRows)));
  const auto row_data = [&](std::size_t row) {
    const OpTotal& op = step.ops[row];
    Object data{{"row", std::to_string(row)}};
    if (const auto place = places.find(op.module.value_or("")); op.module && place != places.end())
      data.emplace("module", std::to_string(place->second));
    if (const std::optional<SpanId>& work = longest[row]) {
      data.emplace("work", std::to_string(page.op_work.size()));
      page.op_work.push_back(*work);
    }
    return data;
  };
  const ItemsHtml table =
      table_html(page, ops_with_regions(page.run, step),
                 {room::kOpsBytes / sharers, "ops, those with the least time, here and in the charts", "ops",
                  step.ops.size(), row_data});
  return render(
      embedded::kOpsMustache,
      {{"name", page.run.real_steps.size() > 1 ? Data(shortened(step.name, room::kNameBytes)) : Data(false)},
       {"modules", unless_empty(modules_html(step, modules))},
       {"modules_left_out",
        left_out_html(modules.size(), all_modules.size(), "modules, those with the least time",
                      "`fusescope show RUN modules` prints them all.")},
       {"table", table.html},
       {"roofline", plot_html(page, roofline_plot(step), table.count)},
       {"bandwidth", plot_html(page, op_bandwidth_plot(step), table.count)}});
}

}  // namespace

std::string ops_html(ReportPage& page) {
  std::vector<const RealStep*> steps = page.steps;
  std::erase_if(steps, [](const RealStep* step) { return step->ops.empty(); });
  const std::size_t shown = std::min(room::kMostSteps, steps.size());
  std::string html;
  for (std::size_t index = 0; index < shown; ++index) html += step_ops_html(page, *steps[index], shown);
  if (html.empty()) return html;
  return html + left_out_html(shown, page.run.real_steps.size(), "ranks or traces",
                              "`fusescope show RUN ops` prints the ops of all.");
}

}  // namespace fusescope
