#pragma once

#include <map>
#include <tuple>

#include "core/ops/cost.h"
#include "core/trace/phases.h"

namespace fusescope {

// Ends the name of a function that stands in for a module.
inline constexpr std::string_view kFunctionSuffix = "()";

// Adds up the work of several steps by op and place.
class OpTotals {
 public:
  explicit OpTotals(const Join& join) : join_(join), index_(join.index()) {}

  void add(const std::vector<Work>& work, const PhaseTimeline& phases);
  // Gives the step its ops and the device time of its annotations, both per step.
  void finish(RealStep& step);

 private:
  using Text = std::optional<std::string>;
  using Key = std::tuple<Text, Text, Text, Phase, Text, std::optional<SourceLine>, std::string, Text, Text,
                         Text, bool, bool>;
  // One op's launches, or one launch that has no op of its own.
  struct Call {
    Place place;
    Phase phase = Phase::kOther;
    bool has_own_op = false;
    std::vector<const Work*> work;
    double filled_bytes = 0;  // Of its result, by ops inside it, which have rows of their own
  };

  [[nodiscard]] const OpCost& cost_of_op(ScopeId op);
  void note_fills(std::map<ScopeId, Call>& calls);
  void add_call(const Call& call);
  [[nodiscard]] std::size_t row_for(const Call& call, const Work& longest, const OpCost& cost);
  [[nodiscard]] Text name_of(ScopeId id) const;
  [[nodiscard]] Text module_of(const Call& call) const;
  [[nodiscard]] const std::string& kernel_name(const Work& work) const;

  const Join& join_;
  const ScopeIndex& index_;
  std::vector<OpTotal> rows_;
  std::map<Key, std::size_t> rows_by_key_;
  std::map<std::array<std::int64_t, 7>, std::size_t> rows_by_labels_;  // Saves making a key for every call
  std::map<std::uint32_t, OpCost> costs_;
  std::map<std::string, double> annotated_ns_;
};

}  // namespace fusescope
