#pragma once

#include <cmath>
#include <span>

#include "core/model/real_step.h"
#include "core/views/table_builder.h"

// What the views of the real step share. Their rows have a member `step`.
namespace fusescope {

template <typename Item>
struct OfStep {
  const RealStep* step;
  const Item* item;
};

template <typename Item>
std::vector<OfStep<Item>> rows_of_steps(std::span<const RealStep> steps, std::vector<Item> RealStep::*items) {
  std::vector<OfStep<Item>> rows;
  for (const RealStep& step : steps) {
    for (const Item& item : step.*items) rows.push_back({&step, &item});
  }
  return rows;
}

template <typename Item, typename Value>
auto of_item(Value Item::*member) {
  return [member](const OfStep<Item>& row) { return row.item->*member; };
}

template <typename Item, typename Value>
auto in_us(Value Item::*member) {
  return [member](const OfStep<Item>& row) { return to_us(row.item->*member); };
}

// A mean over steps, as an integer if it is one.
inline Cell count_cell(std::optional<double> count) {
  if (!count) return {};
  if (std::abs(*count) < 0x1p53 && std::abs(*count - std::round(*count)) < 1e-6)
    return static_cast<std::int64_t>(std::llround(*count));
  return std::round(*count * 100) / 100;
}

inline std::optional<std::string> source_text(const std::optional<SourceLine>& source) {
  return source ? std::optional(place_text(*source)) : std::nullopt;
}

template <typename Row>
void add_step_columns(TableBuilder<Row>& table, std::span<const RealStep> steps) {
  const bool differ_by_more = steps.size() > 1 && steps[0].rank == steps[1].rank;
  table.add_if(differ_by_more, "profile", "Profile", "The real step, or the imported file.",
               [](const Row& row) { return row.step->name; });
  table.add_if(steps.size() > 1, "rank", "Rank", Unit::kCount, "The process, in a distributed job.",
               [](const Row& row) { return row.step->rank; });
  table.detail("device", "Device", "Where it ran.", [](const Row& row) { return row.step->device; });
}

}  // namespace fusescope
