#include "core/regions/code/detour.h"

#include <algorithm>
#include <optional>

#include "core/ops/op_traits.h"

namespace fusescope {
namespace {

// A trap leads nowhere, so that a failed assertion is no way to the end.
std::vector<std::size_t> successors_of(const PtxKernel& code, std::size_t place) {
  if (place == code.instructions.size()) return {};
  const PtxInstruction& instruction = code.instructions[place];
  std::vector<std::size_t> places;
  if (!is_branch(instruction) || !instruction.guard.empty()) places.push_back(place + 1);
  if (is_branch(instruction) && instruction.op() != "trap") places.push_back(target_of(code, instruction));
  return places;
}

// With both of its ends. It is empty if there is none.
std::vector<std::size_t> way_to_end(const PtxKernel& code, std::size_t start) {
  std::vector<std::optional<std::size_t>> came_from(code.instructions.size() + 1);
  std::vector queue{start};
  for (std::size_t index = 0; index < queue.size(); ++index) {
    for (const std::size_t next : successors_of(code, queue[index])) {
      if (came_from[next] || next == start) continue;
      came_from[next] = queue[index];
      queue.push_back(next);
    }
  }
  if (!came_from.back()) return {};
  std::vector way{code.instructions.size()};
  while (came_from[way.back()]) way.push_back(*came_from[way.back()]);
  std::ranges::reverse(way);
  return way;
}

}  // namespace

bool is_branch(const PtxInstruction& instruction) {
  return is_one_of(instruction.op(), {"bra", "ret", "exit", "trap"});
}

std::size_t target_of(const PtxKernel& code, const PtxInstruction& branch) {
  const auto label = code.labels.find(branch.operands.front());
  return label == code.labels.end() ? code.instructions.size() : label->second;
}

// Its end lies on every way, so it is the first place on one of them that no other way passes by.
Detour detour_from(const PtxKernel& code, std::size_t branch) {
  const std::vector<std::size_t> way = way_to_end(code, branch);
  if (way.empty()) return {.end = code.instructions.size()};
  std::vector<std::optional<std::size_t>> steps_along(code.instructions.size() + 1);
  for (std::size_t step = 0; step < way.size(); ++step) steps_along[way[step]] = step;
  std::vector<std::size_t> places;
  std::size_t furthest = 1;
  for (std::size_t step = 0, index = 0; step < furthest; ++step) {
    for (places.push_back(way[step]); index < places.size(); ++index) {
      for (const std::size_t next : successors_of(code, places[index])) {
        if (!steps_along[next]) places.push_back(next);
        steps_along[next] = steps_along[next].value_or(step);
        furthest = std::max(furthest, *steps_along[next]);
      }
    }
  }
  return {places, way[furthest]};
}

}  // namespace fusescope
