#include "core/regions/code/warp_walk.h"

#include <algorithm>
#include <cstdlib>
#include <set>
#include <unordered_map>

#include "core/model/strings.h"
#include "core/ops/op_traits.h"
#include "core/regions/code/bank_counter.h"
#include "core/regions/code/detour.h"
#include "core/regions/code/lanes.h"

namespace fusescope {
namespace {

constexpr int kMostSteps = 50'000;
constexpr int kProductsPerQuotient = 16;  // A GPU has no instruction for it, and calls a routine.
constexpr std::int64_t kSectorBytes = 32;

std::string_view without_brackets(std::string_view operand) {
  return operand.size() > 1 && contains("{[(", operand.substr(0, 1)) ? operand.substr(1, operand.size() - 2)
                                                                     : operand;
}

// Of one thread. It is 0 for an instruction that is no load or store.
std::int64_t moved_bytes(const PtxInstruction& instruction) {
  if ((instruction.op() != "ld" && instruction.op() != "st") || instruction.operands.size() < 2) return 0;
  const std::int64_t elements = instruction.has("v8")   ? 8
                                : instruction.has("v4") ? 4
                                : instruction.has("v2") ? 2
                                                        : 1;
  return elements * type_bits(instruction.words.back()) / 8;
}

std::int64_t global_bytes(const PtxInstruction& instruction) {
  if (!instruction.has("global")) return 0;
  if (instruction.op() == "cp" && !instruction.has("bulk") && instruction.operands.size() > 2)
    return instruction.operands[2].ends_with('4') ? 4 : instruction.operands[2].ends_with('8') ? 8 : 16;
  return moved_bytes(instruction);
}

bool is_shared(const PtxInstruction& instruction) {
  return instruction.has("shared") || instruction.has("shared::cta");
}

// nvFuser passes a zero through shared memory and into its indices, so that the compiler cannot hoist them.
bool loads_nvfusers_zero(const PtxInstruction& instruction) {
  return instruction.op() == "ld" && instruction.operands.back().ends_with("nvfuser_zero_s]");
}

bool writes_registers(const PtxInstruction& instruction) {
  const std::string& target = instruction.operands.front();
  return !target.empty() && !target.starts_with('[') && !is_digit(target.front()) &&
         !is_branch(instruction) && !instruction.op().starts_with("bar");
}

class Walker {
 public:
  Walker(const PtxKernel& code, const Extents& grid, const Extents& block, const KernelArguments& arguments)
      : code_(code), arguments_(arguments), work_{.stack_bytes = code.stack_bytes} {
    std::int64_t inner_threads = 1;
    for (std::size_t axis = 0; axis < block.size(); ++axis) {
      const std::string suffix = {'.', "xyz"[axis]};
      registers_["%ntid" + suffix] = Lanes::all(block.at(axis));
      registers_["%nctaid" + suffix] = Lanes::all(grid.at(axis));
      registers_["%ctaid" + suffix] = Lanes::all(0);
      Lanes& index = registers_["%tid" + suffix] = Lanes::all(0);
      for (std::int64_t lane = 0; lane < kWarpThreads; ++lane)
        index.values.at(lane) = lane / inner_threads % block.at(axis);
      inner_threads *= block.at(axis);
    }
    for (std::int64_t lane = inner_threads; lane < kWarpThreads; ++lane)
      places_.at(lane) = code.instructions.size();
  }

  // The threads that are furthest behind go first, so those that have parted meet again.
  WarpWork walk() {
    for (; (place_ = std::ranges::min(places_)) < code_.instructions.size(); ++steps_) {
      if (steps_ >= kMostSteps) {
        work_.is_whole = false;
        break;
      }
      LaneMask active;
      for (std::size_t lane = 0; lane < active.size(); ++lane) active[lane] = places_.at(lane) == place_;
      move(active, place_ + 1);
      run(code_.instructions[place_], active);
    }
    banks_.flush();
    // What was seen then says nothing about the kernel's loads and stores.
    if (doubtful_bytes_ > work_.access_bytes)
      work_.accesses = work_.access_bytes = work_.sectors = work_.least_sectors = 0;
    return work_;
  }

 private:
  void move(const LaneMask& lanes, std::size_t place) {
    for (std::size_t lane = 0; lane < lanes.size(); ++lane) {
      if (lanes[lane]) places_.at(lane) = place;
    }
  }

  [[nodiscard]] Lanes read(std::string_view operand) const {
    const std::string name(operand);
    if (const auto found = registers_.find(name); found != registers_.end()) return found->second;
    if (name.starts_with('{')) return {.is_from_memory = true};
    char* end = nullptr;
    const std::uint64_t number = std::strtoull(name.c_str(), &end, 0);
    if (!name.empty() && *end == '\0') return Lanes::all(number);
    return {name.starts_with('%') ? Lanes::Kind::kUnknown
                                  : Lanes::Kind::kShifted};  // A float, or a variable's address
  }

  [[nodiscard]] Lanes address_of(std::string_view operand) const {
    const std::vector<std::string_view> parts = split(without_brackets(operand), '+');
    Lanes address = parts.empty() ? Lanes{} : read(parts.front());
    const std::uint64_t offset = parts.size() == 2 ? read(parts.back()).values[0] : 0;
    for (std::uint64_t& value : address.values) value += offset;
    return address;
  }

  // As "[NAME_param_3]".
  [[nodiscard]] Lanes argument(std::string_view operand) const {
    operand = without_brackets(operand);
    if (!contains(operand, "_param_")) return {.is_from_memory = true};  // What a call has returned
    const auto position = as_integer(parse_number(operand.substr(operand.rfind('_') + 1)));
    const bool is_known = position >= 0 && position < std::ssize(arguments_) && arguments_[*position];
    return is_known ? Lanes::all(*arguments_[*position]) : Lanes{Lanes::Kind::kShifted};
  }

  void write(std::string_view operand, Lanes value, const LaneMask& active) {
    const std::vector<std::string_view> names =
        split(without_brackets(operand), contains(operand, "|") ? '|' : ',');
    if (names.size() > 1)
      value = {value.is_uniform() ? Lanes::Kind::kShifted : Lanes::Kind::kUnknown, value.is_from_memory};
    for (const std::string_view name : names) {
      Lanes& held = registers_[std::string(name)];
      for (std::size_t lane = 0; lane < active.size() && held.is_exact() && value.is_exact(); ++lane) {
        if (!active[lane]) value.values.at(lane) = held.values.at(lane);
      }
      held = value;
    }
  }

  void run(const PtxInstruction& instruction, LaneMask active) {
    const Lanes guard = instruction.guard.empty() ? Lanes::all(1) : read(instruction.guard);
    for (std::size_t lane = 0; lane < active.size() && guard.is_exact(); ++lane)
      active[lane] = active[lane] && ((guard.values.at(lane) & 1U) != 0) != instruction.is_guard_negated;
    if (active.none()) return;
    const std::string& op = instruction.op();
    if (is_branch(instruction) || op.starts_with("bar")) banks_.flush();
    if (is_branch(instruction)) return branch(instruction, guard, active);
    std::vector<Lanes> inputs;
    for (std::size_t index = 1; index < instruction.operands.size(); ++index) {
      const std::string& operand = instruction.operands[index];
      inputs.push_back(operand.starts_with('[') ? address_of(operand) : read(operand));
    }
    count(instruction, inputs, active);
    if (!writes_registers(instruction)) return;
    Lanes result = evaluate(instruction, inputs);
    if (op == "ld" || op == "atom") result.is_from_memory = true;
    if (op == "ld" && instruction.has("param")) result = argument(instruction.operands.back());
    if (loads_nvfusers_zero(instruction)) result = Lanes::all(0);
    if (op == "atom" || (op != "ld" && !guard.is_exact())) result = {.is_from_memory = true};
    write(instruction.operands.front(), result, active);
  }

  // Whether it runs depends on what memory holds, so it is not counted, and what it writes is unknown.
  void pass_over(const Detour& detour, const LaneMask& active) {
    for (const std::size_t place : detour.places) {
      const PtxInstruction& instruction = code_.instructions[place];
      doubtful_bytes_ += global_bytes(instruction);
      if (writes_registers(instruction))
        write(instruction.operands.front(), {.is_from_memory = true}, active);
    }
    work_.is_whole = work_.is_whole && doubtful_bytes_ == 0;
    steps_ += std::ssize(detour.places);
    move(active, detour.end);
  }

  void branch(const PtxInstruction& instruction, const Lanes& guard, const LaneMask& active) {
    const std::size_t target = target_of(code_, instruction);
    if (!guard.is_exact() && guard.is_from_memory && target > place_) {
      if (!detours_.contains(place_)) detours_[place_] = detour_from(code_, place_);
      if (instruction.op() == "bra") pass_over(detours_[place_], active);
    } else if (guard.is_exact()) {
      move(active, target);
    } else if (target <= place_) {
      work_.is_whole = false;
    } else if (!passed_tests_.insert(place_).second) {
      // A test of bounds lets the first warp through. One that comes again ends a loop.
      work_.is_whole = false;
      move(active, target);
    }
  }

  void count(const PtxInstruction& instruction, const std::vector<Lanes>& inputs, const LaneMask& active) {
    const std::int64_t bytes = global_bytes(instruction);
    const std::string& op = instruction.op();
    const bool is_arithmetic =
        is_one_of(op, {"add", "sub", "mul", "mad", "fma", "div", "rem", "rcp", "sqrt", "rsqrt"});
    ++work_.instructions;
    if (is_arithmetic && instruction.has("f64")) ++work_.double_instructions;
    if (is_one_of(op, {"ex2", "lg2", "sin", "cos", "tanh", "sqrt", "rsqrt"})) ++work_.special_instructions;
    if (is_one_of(op, {"mul", "mad", "div", "rem"}) && (instruction.has("s64") || instruction.has("u64")) &&
        std::ranges::none_of(inputs, &Lanes::is_from_memory))
      work_.wide_index_products += op == "div" || op == "rem" ? kProductsPerQuotient : 1;
    if (bytes == 0 && moved_bytes(instruction) == 0) return;
    const Lanes address = op == "st" ? address_of(instruction.operands.front()) : inputs.front();
    if (bytes > 0) {
      count_access(address, bytes, active);
    } else if (is_shared(instruction) && address.kind != Lanes::Kind::kUnknown) {
      const std::string& operand = instruction.operands[op == "st" ? 0 : 1];
      banks_.add(op + operand.substr(0, operand.find_first_of("+]")), address, moved_bytes(instruction),
                 active);
    }
  }

  void count_access(const Lanes& address, std::int64_t bytes, const LaneMask& active) {
    std::set<std::uint64_t> starts;
    std::set<std::uint64_t> sectors;
    for (std::size_t lane = 0; lane < active.size(); ++lane) {
      if (!active[lane]) continue;
      starts.insert(address.values.at(lane));
      sectors.insert(address.values.at(lane) / kSectorBytes);
    }
    const bool is_known = address.kind != Lanes::Kind::kUnknown;
    if (is_known && starts.size() == 1) return;
    ++work_.accesses;
    work_.access_bytes += bytes;
    if (!is_known) return;
    work_.sectors += std::ssize(sectors);
    work_.least_sectors += (std::ssize(starts) * bytes + kSectorBytes - 1) / kSectorBytes;
  }

  const PtxKernel& code_;
  const KernelArguments& arguments_;
  WarpWork work_;
  BankCounter banks_{work_};
  std::unordered_map<std::string, Lanes> registers_;
  std::array<std::size_t, kWarpThreads> places_{};  // Each thread's next instruction
  std::size_t place_ = 0;
  std::int64_t steps_ = 0;
  std::unordered_map<std::size_t, Detour> detours_;  // By their branch
  std::int64_t doubtful_bytes_ = 0;                  // Of the loads and stores that were passed over
  std::set<std::size_t> passed_tests_;
};

}  // namespace

std::optional<WarpWork> walk_first_warp(const PtxKernel& code, const Kernel& launch,
                                        const KernelArguments& arguments) {
  const auto grid = extents_of(launch.grid);
  const auto block = extents_of(launch.block);
  if (!grid || !block || code.instructions.empty()) return std::nullopt;
  return Walker(code, *grid, *block, arguments).walk();
}

}  // namespace fusescope
