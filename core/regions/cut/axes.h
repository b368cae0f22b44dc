#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "core/ops/layout.h"

namespace fusescope {

using Axis = std::size_t;
using Axes = std::vector<Axis>;

// The lengths of all axes in a region, and how the ops tie them together. Change one, and solve() follows
// the ties. An axis that nothing forces to change keeps its length.
class AxisSystem {
 public:
  [[nodiscard]] Axis add(std::int64_t length);
  [[nodiscard]] Axes add(const Sizes& lengths);
  // Names the op that the next ties belong to, for messages.
  void begin_op(std::string name) { op_ = std::move(name); }

  // Ties axes of equal length. Lengths of 1 are broadcast, and never change.
  void tie(Axis left, Axis right);
  // The same from the right, as broadcasting aligns shapes.
  void tie_trailing(const Axes& left, const Axes& right);
  // `total` stays as far from the sum of `parts` as it is now.
  void tie_sum(Axis total, const Axes& parts);
  // A slice keeps its margins if it takes most of the axis, and its share if it takes a whole fraction.
  void tie_slice(Axis whole, Axis part);
  void tie_reshape(const Axes& from, const Axes& to);

  // Throws InputError, naming the op, if the ties cannot all hold.
  void solve(const Axes& seeds, std::int64_t new_length);

  [[nodiscard]] std::int64_t old_length(Axis axis) const { return old_.at(axis); }
  [[nodiscard]] std::int64_t length(Axis axis) const { return new_.at(axis).value_or(old_[axis]); }
  [[nodiscard]] Sizes lengths(const Axes& axes) const;
  // Where a slice that began at `start` begins now.
  [[nodiscard]] std::int64_t slice_start(Axis whole, Axis part, std::int64_t start) const;

 private:
  // The two sides keep their difference (sums) or their ratio (products).
  struct Tie {
    bool is_sum = false;
    Axes left;
    Axes right;
    std::string op;
  };

  [[nodiscard]] bool keeps_margins(Axis whole, Axis part) const { return 2 * old_[part] > old_[whole]; }
  [[nodiscard]] bool holds(const Tie& tie) const;
  [[nodiscard]] std::optional<Axis> axis_to_change(const Tie& tie,
                                                   std::optional<std::int64_t> guess_length) const;
  bool repair(const Tie& tie, std::optional<std::int64_t> guess_length);

  Sizes old_;
  std::vector<std::optional<std::int64_t>> new_;
  std::vector<Tie> ties_;
  std::string op_;
};

}  // namespace fusescope
