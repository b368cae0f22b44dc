#include "core/regions/cut/axes.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "core/model/error.h"

namespace fusescope {
namespace {

// Both sides of a tie, before and after, multiply to about the square of a tensor's size.
__extension__ using Wide = __int128;

template <typename Length>
Wide combine(const Axes& axes, bool is_sum, Length length_of) {
  Wide result = is_sum ? 0 : 1;
  for (const Axis axis : axes) result = is_sum ? result + length_of(axis) : result * length_of(axis);
  return result;
}

}  // namespace

Axis AxisSystem::add(std::int64_t length) {
  old_.push_back(length);
  new_.emplace_back(length == 1 ? std::optional(length) : std::nullopt);
  return old_.size() - 1;
}

Axes AxisSystem::add(const Sizes& lengths) {
  Axes axes;
  for (const std::int64_t length : lengths) axes.push_back(add(length));
  return axes;
}

void AxisSystem::tie(Axis left, Axis right) {
  if (old_.at(left) == old_.at(right) && old_[left] != 1) ties_.push_back({false, {left}, {right}, op_});
}

void AxisSystem::tie_trailing(const Axes& left, const Axes& right) {
  for (auto a = left.rbegin(), b = right.rbegin(); a != left.rend() && b != right.rend(); ++a, ++b)
    tie(*a, *b);
}

void AxisSystem::tie_sum(Axis total, const Axes& parts) { ties_.push_back({true, {total}, parts, op_}); }

void AxisSystem::tie_slice(Axis whole, Axis part) {
  if (old_.at(part) <= 1) return;
  if (keeps_margins(whole, part)) return tie_sum(whole, {part});
  if (old_[whole] % old_[part] == 0) ties_.push_back({false, {whole}, {part}, op_});
}

// Splits the shapes into the shortest runs of equal product: [8, 1024, 2048] to [8192, 32, 64] has two.
void AxisSystem::tie_reshape(const Axes& from, const Axes& to) {
  Tie run{.op = op_};
  std::int64_t left_product = 1;
  std::int64_t right_product = 1;
  for (auto left = from.begin(), right = to.begin(); left != from.end() || right != to.end();) {
    const bool take_left = right == to.end() || (left != from.end() && left_product <= right_product);
    const Axis axis = take_left ? *left++ : *right++;
    if (old_[axis] == 1) continue;
    (take_left ? run.left : run.right).push_back(axis);
    (take_left ? left_product : right_product) *= old_[axis];
    if (left_product == right_product) ties_.push_back(std::exchange(run, {.op = op_}));
  }
}

bool AxisSystem::holds(const Tie& tie) const {
  const auto before = [&](const Axes& axes) {
    return combine(axes, tie.is_sum, [&](Axis a) { return old_[a]; });
  };
  const auto after = [&](const Axes& axes) {
    return combine(axes, tie.is_sum, [&](Axis a) { return length(a); });
  };
  return tie.is_sum ? after(tie.left) - after(tie.right) == before(tie.left) - before(tie.right)
                    : after(tie.left) * before(tie.right) == after(tie.right) * before(tie.left);
}

// The side that has not changed must follow. Where it has several axes, a guess takes one of that length.
std::optional<Axis> AxisSystem::axis_to_change(const Tie& tie,
                                               std::optional<std::int64_t> guess_length) const {
  const bool left_changed =
      std::ranges::any_of(tie.left, [&](Axis axis) { return length(axis) != old_[axis]; });
  Axes open;
  const auto add_open = [&](const Axes& axes) {
    std::ranges::copy_if(axes, std::back_inserter(open), [&](Axis axis) { return !new_[axis]; });
  };
  add_open(left_changed ? tie.right : tie.left);
  if (open.empty() && guess_length) add_open(left_changed ? tie.left : tie.right);
  if (open.size() == 1) return open.front();
  if (open.empty() || !guess_length) return std::nullopt;
  const auto alike = std::ranges::find(open, *guess_length, [&](Axis axis) { return old_[axis]; });
  return alike == open.end() ? open.front() : *alike;
}

bool AxisSystem::repair(const Tie& tie, std::optional<std::int64_t> guess_length) {
  const std::optional<Axis> axis = holds(tie) ? std::nullopt : axis_to_change(tie, guess_length);
  if (!axis) return false;
  const bool on_left = std::ranges::count(tie.left, *axis) > 0;
  const Axes& own = on_left ? tie.left : tie.right;
  const Axes& other = on_left ? tie.right : tie.left;
  const auto before = [&](const Axes& axes) {
    return combine(axes, tie.is_sum, [&](Axis a) { return old_[a]; });
  };
  const auto after = [&](const Axes& axes) {
    return combine(axes, tie.is_sum, [&](Axis a) { return length(a); });
  };
  const Wide wanted = tie.is_sum ? old_[*axis] + (after(other) - before(other)) - (after(own) - before(own))
                                 : after(other) * before(own) / before(other) * old_[*axis] / after(own);
  new_[*axis] = static_cast<std::int64_t>(wanted);
  if (wanted < 1 || !holds(tie)) {
    throw InputError(
        fmt::format("{} needs an axis of length {} to become a fraction, or to vanish", tie.op, old_[*axis]));
  }
  return true;
}

void AxisSystem::solve(const Axes& seeds, std::int64_t new_length) {
  const std::int64_t seed_length = old_.at(seeds.at(0));
  for (const Axis seed : seeds) new_[seed] = new_length;
  const auto repair_one = [&](std::optional<std::int64_t> guess_length) {
    return std::ranges::any_of(ties_, [&](const Tie& tie) { return repair(tie, guess_length); });
  };
  while (repair_one(std::nullopt) || repair_one(seed_length)) {
  }
  for (const Tie& tie : ties_) {
    if (!holds(tie)) throw InputError(fmt::format("{} fixes that length", tie.op));
  }
}

Sizes AxisSystem::lengths(const Axes& axes) const {
  Sizes sizes;
  for (const Axis axis : axes) sizes.push_back(length(axis));
  return sizes;
}

std::int64_t AxisSystem::slice_start(Axis whole, Axis part, std::int64_t start) const {
  if (keeps_margins(whole, part)) return start;
  if (length(part) != old_[part]) return start * length(whole) / old_[whole];
  const bool is_at_end = start + old_[part] == old_[whole];
  const std::int64_t moved = is_at_end ? length(whole) - old_[part] : start;
  if (moved < 0 || moved + old_[part] > length(whole))
    throw InputError("a slice of fixed length no longer fits");
  return moved;
}

}  // namespace fusescope
