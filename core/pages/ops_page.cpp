#include <algorithm>
#include <map>

#include "core/pages/op_plots.h"
#include "core/pages/pages.h"
#include "core/pages/tables.h"
#include "core/trace/module_tree.h"
#include "core/trace/op_links.h"
#include "core/views/table_builder.h"
#include "core/views/views.h"
#include "core/views/wording.h"

namespace fusescope::page {
namespace {

using Modules = std::vector<ModuleFigures>;

double module_us(const ModuleFigures& figures) { return figures.forward_us + figures.backward_us; }

// The costliest modules, in the order of the tree. A parent costs at least what its child does, and so stays.
Modules costliest_modules(Modules modules, std::size_t most) {
  if (modules.size() <= most) return modules;
  Modules ranked = modules;
  std::ranges::stable_sort(ranked, std::greater{}, module_us);
  std::set<const TracedModule*> kept;
  for (std::size_t place = 0; place < most; ++place) kept.insert(ranked[place].module);
  std::erase_if(modules, [&](const ModuleFigures& figures) { return !kept.contains(figures.module); });
  return modules;
}

// Its first row is the whole step.
Block module_block(const RealStep& step, const Modules& modules, const SharedChoice& choice) {
  TableBuilder builder("modules", modules);
  builder.primary("module", "Module", Unit::kText, "Choose one to keep only its ops.",
                  [](const ModuleFigures& figures) {
                    const TracedModule& module = *figures.module;
                    std::string name = module.path;
                    if (module.parent && name.starts_with(*module.parent + "."))
                      name.erase(0, module.parent->size() + 1);
                    return name.starts_with(module.class_name) ? name : name + " (" + module.class_name + ")";
                  });
  const char* help = "Device time per step, children included.";
  builder.primary("forward_us", "Forward", Unit::kMicroseconds, help, &ModuleFigures::forward_us);
  builder.primary("backward_us", "Backward", Unit::kMicroseconds, help, &ModuleFigures::backward_us);
  builder.primary("percent", "%", Unit::kPercent, "Forward and backward as a share of the step.",
                  [&](const ModuleFigures& figures) {
                    return step.step_ns() > 0 ? 1e5 * module_us(figures) / step.step_ns() : 0;
                  });
  Table table = builder.take();
  table.rows.insert(table.rows.begin(), {"The whole step", "", "", ""});
  for (const ModuleFigures& figures : modules)
    choice->options.push_back({figures.module->path, "", static_cast<std::size_t>(figures.depth) + 1});
  return {"modules", Tree{std::make_shared<const Table>(std::move(table)), choice}, 1};
}

// Each op counts under its module's row, or under that of the nearest one around it.
SharedChoice op_choice(const RealStep& step, const Modules& modules, std::size_t count) {
  std::map<std::optional<std::string>, std::size_t> places;
  for (const ModuleFigures& figures : modules)
    places.emplace(figures.module->path, &figures - modules.data() + 1);
  for (const TracedModule& module : step.modules)
    places.emplace(module.path, places[module.parent]);  // Parents come first.
  Choice choice{"op"};
  for (std::size_t row = 0; row < count; ++row)
    choice.options.push_back({.holder = places[step.ops[row].module]});
  return share(std::move(choice));
}

// The ops view of the costliest ops, with the region of each.
Table ops_with_regions(const Run& run, const RealStep& step, std::size_t most_rows) {
  Table table = ops_table({&step, 1}, most_rows);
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

Block op_links(const Run& run, const RealStep& step, const OpTotal* op) {
  const Region* region = op != nullptr ? region_of(run, step, *op) : nullptr;
  Button timeline{"Timeline", "Shows the op's longest kernel on the Step page"};
  Button compare{"Region", "Compares compilers on the region that was cut from the op's line"};
  Button segments{"Segment graph"};
  std::string note = "Choose an op to follow it.";
  if (op != nullptr) {
    timeline.action = Destination{.page = "step", .step = &step, .op = *op};
    note = op->source ? line_text(*op->source) : "Its line is unknown.";
  }
  if (region != nullptr) {
    note = "In " + region_title(*region);
    compare.action = Destination{"compare", region->id};
    if (std::ranges::count(run.graphs, region->id, &SegmentGraph::region) > 0)
      segments.action = Destination{"segments", region->id};
  }
  Blocks links{sized(1, text("op note", note)), {"op timeline", timeline}};
  if (!run.regions.empty()) links.insert(links.end(), {{"op region", compare}, {"op segments", segments}});
  return group(kBar, std::move(links));
}

// `part` is `step` with only the ops of the chosen module.
Block module_ops(const Results& results, const RealStep& step, RealStep part, const Modules& modules,
                 std::optional<std::size_t> chosen) {
  const Run& run = *results.run;
  const std::size_t all = part.ops.size();
  const SharedChoice op = op_choice(part, modules, std::min(all, results.limits.rows));
  op->chosen = chosen;
  Table table = ops_with_regions(run, part, results.limits.rows);
  const Block plots =
      group(kBeside,
            {chart("roofline", roofline_plot(part), op), chart("op bandwidth", op_bandwidth_plot(part), op)},
            "op plots");
  const Block links =
      detail(op, [&run, &step, ops = std::make_shared<const std::vector<OpTotal>>(std::move(part.ops))](
                     auto row) { return op_links(run, step, row ? &ops->at(*row) : nullptr); });
  return group(kAbove,
               {rows("ops", std::move(table),
                     {.choice = op,
                      .bar = {sized(1, text("", "Times are per step.")), sized(4, links)},
                      .items = "ops, those with the least time, here and in the charts",
                      .view = "ops",
                      .all = all,
                      .ops_of = &step}),
                plots},
               "op table");
}

Block step_ops(const Results& results, const RealStep& step, const Block& step_chooser,
               std::optional<std::size_t> first_op) {
  const Modules all = module_tree(step);
  const Modules modules = costliest_modules(all, results.limits.modules);
  const SharedChoice module = share({"module", {{}}, 0});
  const Block tree = module_block(step, modules, module);
  const Block ops = detail(module, [&results, &step, modules, first_op](auto row) {
    if (row == 0U) return module_ops(results, step, step, modules, first_op);
    return module_ops(results, step, within_module(step, modules.at(*row - 1).module->path), modules,
                      std::nullopt);
  });
  const Block note = left_out(modules.size(), all.size(), "modules, those with the least time", "modules");
  return group(kBeside, {sized(25, group(kColumn, {step_chooser, tree, note})), sized(75, ops)}, "op tree");
}

}  // namespace

Block ops_page(const Results& results, const Wishes& wishes) {
  std::vector<const RealStep*> steps = leading_steps(*results.run);
  for (const RealStep& step : results.run->real_steps) {
    if (std::ranges::count(steps, &step) == 0) steps.push_back(&step);
  }
  std::erase_if(steps, [](const RealStep* step) { return step->ops.empty(); });
  if (steps.empty())
    return hint("ops", "This run has no ops of a real step. Each of these finds them:",
                {"trace SCRIPT.py", "import TRACE.json"});
  const SharedChoice choice = share({"step chooser", {}, 0, InReport::kListed, "ranks or traces"});
  for (const RealStep* step : steps) {
    if (step == wishes.start.step) choice->chosen = choice->options.size();
    choice->options.push_back({step->name});
  }
  const Block step_chooser = steps.size() > 1 ? chooser(choice, wishes.start.step == nullptr) : Block{};
  return detail(choice, [&results, steps, step_chooser, start = wishes.start](auto index) {
    return step_ops(results, *steps.at(*index), step_chooser,
                    steps[*index] == start.step ? start.op_row : std::nullopt);
  });
}

}  // namespace fusescope::page
