#include "core/regions/segments/op_matching.h"

#include <algorithm>

#include "core/ops/op_traits.h"

namespace fusescope {
namespace {

// Empty for what only converts or relabels, which nvFuser adds and removes freely.
std::string kind_of(std::string_view op) {
  static const std::map<std::string_view, std::string_view> kSynonyms{{"true_divide", "div"},
                                                                      {"constant_pad_nd", "pad"},
                                                                      {"amax", "max"},
                                                                      {"amin", "min"},
                                                                      {"mm", "matmul"},
                                                                      {"bmm", "matmul"},
                                                                      {"indexSelect", "index_select"},
                                                                      {"arange", "iota"},
                                                                      {"Welford", "var_mean"},
                                                                      {"rsub", "sub"},
                                                                      {"pow", "mul"},
                                                                      {"logical_and", "bitwise_and"},
                                                                      {"cumsum", "scan"}};
  if (is_one_of(op, {"cast", "_to_copy", "clone", "copy", "alias", "Set", "Set.Permute", "SegmenterSet",
                     "permute", "t", "transpose", "reshape", "view", "_unsafe_view", "broadcast", "expand",
                     "squeeze", "unsqueeze"})) {
    return "";
  }
  return std::string(kSynonyms.contains(op) ? kSynonyms.at(op) : op);
}

// The ops of one program, in groups that could be taken for each other.
class Signatures {
 public:
  using Key = std::pair<std::string, std::set<std::string>>;

  void add_input(const std::string& value, const std::string& region_input) {
    values_[value] = {{region_input}};
  }

  void add_op(std::size_t owner, std::string_view op, const std::vector<std::string>& operands,
              const std::vector<std::string>& results) {
    Ancestry ancestry;
    for (const std::string& operand : operands) {
      const Ancestry& known = values_[operand];
      ancestry.inputs.insert(known.inputs.begin(), known.inputs.end());
      ancestry.depth = std::max(ancestry.depth, known.depth);
    }
    if (const std::string kind = kind_of(op); !kind.empty() && !results.empty()) {
      groups[{kind, ancestry.inputs}].emplace(++ancestry.depth, owner);
    }
    for (const std::string& result : results) values_[result] = ancestry;
  }

  std::map<Key, std::multimap<int, std::size_t>> groups;  // Owners by depth

 private:
  struct Ancestry {
    std::set<std::string> inputs;
    int depth = 0;
  };

  std::map<std::string, Ancestry> values_;
};

template <typename Named>
std::vector<std::string> names_of(const std::vector<Named>& values) {
  std::vector<std::string> names;
  names.reserve(values.size());
  for (const Named& value : values) names.push_back(value.name);
  return names;
}

Signatures signatures_of(const NvfuserDump& dump, const RegionDefinition& definition) {
  Signatures signatures;
  const Layouts layouts = layouts_of(definition);
  auto input = dump.inputs.begin();
  for (const std::string& name : definition.nvfuser->arguments) {
    if (layouts.contains(name) && input != dump.inputs.end()) signatures.add_input(input++->name, name);
  }
  for (std::size_t segment = 0; segment < dump.segments.size(); ++segment) {
    for (const DumpExpression& expression : dump.segments[segment].expressions) {
      signatures.add_op(segment, expression.op, names_of(expression.operands), names_of(expression.results));
    }
  }
  return signatures;
}

}  // namespace

std::vector<std::set<std::size_t>> match_ops(const NvfuserDump& dump, const RegionDefinition& definition) {
  std::vector<std::set<std::size_t>> covered(dump.segments.size());
  if (!definition.aten) return covered;
  const std::vector<Op>& ops = definition.aten->ops;
  Signatures aten;
  std::map<std::string, std::size_t> producers;
  for (const std::string& name : definition.aten->arguments) aten.add_input(name, name);
  for (std::size_t index = 0; index < ops.size(); ++index) {
    aten.add_op(index, op_name(ops[index].target), refs_in(ops[index]), names_of(ops[index].results));
    for (const Value& result : ops[index].results) producers[result.name] = index;
  }

  std::vector<std::optional<std::size_t>> segment_of(ops.size());
  for (const auto& [key, segments] : signatures_of(dump, definition).groups) {
    auto segment = segments.begin();
    for (const auto& [depth, op] : aten.groups[key]) {
      if (segment != segments.end()) segment_of[op] = segment++->second;
    }
  }
  // What is left goes with its user or, if it only leads to an output, with its producer.
  for (std::size_t index = ops.size(); index-- > 0;) {
    for (const std::string& name : refs_in(ops[index])) {
      if (producers.contains(name) && !segment_of[producers[name]])
        segment_of[producers[name]] = segment_of[index];
    }
  }
  for (std::size_t index = 0; index < ops.size(); ++index) {
    for (const std::string& name : refs_in(ops[index])) {
      if (producers.contains(name) && !segment_of[index]) segment_of[index] = segment_of[producers[name]];
    }
    if (segment_of[index]) covered[*segment_of[index]].insert(index);
  }
  return covered;
}

}  // namespace fusescope
