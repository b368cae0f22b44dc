#pragma once

#include <functional>
#include <map>

#include "core/regions/cut/axes.h"
#include "core/regions/cut/definition.h"

// How each op ties the axes of its arguments to those of its results, and which of its literals are sizes.
namespace fusescope {

// Following one program through the system.
struct AxisTrace {
  AxisSystem& system;
  std::map<std::string, Axes> shapes;
  // To be called once the system is solved. They write into the ops that were followed.
  std::vector<std::function<void()>> rewrites;

  // Null if the argument is not a tensor.
  [[nodiscard]] const Axes* shape_of(const Json& argument) const;
  // The argument at `position` or under `keyword`. Throws InputError if the op has neither.
  [[nodiscard]] static Json& literal(Op& op, std::size_t position, const char* keyword);
  void rewrite_as_lengths(Json& list, const Axes& axes);
};

// `dim` may count from the end.
[[nodiscard]] std::size_t dim_index(const Json& dim, std::size_t rank);
[[nodiscard]] Axes without_dims(const Axes& axes, const Json& dims);
[[nodiscard]] Axes permuted(const Axes& axes, const Json& dims);

void follow_aten(Program& program, AxisTrace& trace);
// `inputs` are the axes of the definition's tensor inputs, in order.
void follow_nvfuser(Program& program, const std::vector<Axes>& inputs, AxisTrace& trace);

}  // namespace fusescope
