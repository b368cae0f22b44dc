#include "core/regions/cut/source.h"

#include <fmt/format.h>

#include "core/ops/op_traits.h"
#include "core/regions/cut/definition.h"

namespace fusescope {
namespace {

std::string python_of(const Json& argument) {
  if (argument.is_null()) return "None";
  if (argument.is_boolean()) return argument.get<bool>() ? "True" : "False";
  if (argument.is_object()) return argument.at(is_ref(argument) ? "ref" : "expr").get<std::string>();
  if (!argument.is_array()) return json_text(argument);
  std::vector<std::string> items;
  for (const Json& item : argument) items.push_back(python_of(item));
  return fmt::format("[{}]", fmt::join(items, ", "));
}

std::string names_of(const std::vector<Value>& values) {
  std::vector<std::string> names;
  names.reserve(values.size());
  for (const Value& value : values) names.push_back(value.name);
  return fmt::format("{}", fmt::join(names, ", "));
}

std::string statement_of(const Op& op, std::string_view owner) {
  std::vector<std::string> arguments;
  for (const Json& argument : op.args) arguments.push_back(python_of(argument));
  for (const auto& item : op.kwargs.items()) arguments.push_back(item.key() + "=" + python_of(item.value()));
  std::string targets = op.returns_many ? "[" + names_of(op.results) + "]" : names_of(op.results);
  if (!targets.empty()) targets += " = ";
  return fmt::format("{}{}.{}({})", targets, owner, op.target, fmt::join(arguments, ", "));
}

// Frees each intermediate after its last use, as eager code does, or peak memory would count them all.
std::vector<std::vector<std::string>> last_uses(const Program& program) {
  std::map<std::string, std::size_t> last_op;
  for (std::size_t index = 0; index < program.ops.size(); ++index) {
    for (const std::string& name : refs_in(program.ops[index])) last_op[name] = index;
    for (const Value& result : program.ops[index].results) last_op[result.name] = index;
  }
  for (const std::string& name : program.arguments) last_op.erase(name);
  for (const Value& output : program.outputs) last_op.erase(output.name);
  std::vector<std::vector<std::string>> names(program.ops.size());
  for (const auto& [name, index] : last_op) names[index].push_back(name);
  return names;
}

std::string aten_source(const Program& program, const Layouts& layouts, bool mark_parts) {
  std::string source = "def region(\n";
  for (const std::string& name : program.arguments)
    source += fmt::format("    {},  # {}\n", name, layouts.at(name).text());
  source += "):\n";
  const auto freed = last_uses(program);
  for (std::size_t index = 0; index < program.ops.size(); ++index) {
    std::string line = statement_of(program.ops[index], "torch.ops");
    if (mark_parts && is_part(program.ops[index], layouts))
      line = fmt::format("begin_part(); {}; end_part()", line);
    if (!freed[index].empty()) line += fmt::format("; del {}", fmt::join(freed[index], ", "));
    source += fmt::format("    {}\n", line);
  }
  return source + "    return [" + names_of(program.outputs) + "]\n";
}

std::string nvfuser_source(const Program& program) {
  std::string source = "def nvfuser_fusion(fd):\n";
  for (const Op& op : program.ops) source += fmt::format("    {}\n", statement_of(op, "fd"));
  return source;
}

}  // namespace

RegionSource source_of(const RegionDefinition& definition, bool mark_parts) {
  RegionSource source;
  if (definition.aten) source.aten = aten_source(*definition.aten, layouts_of(definition), mark_parts);
  if (definition.nvfuser) source.nvfuser = nvfuser_source(*definition.nvfuser);
  return source;
}

RegionSource source_of(const Region& region) { return source_of(definition_of(region)); }

}  // namespace fusescope
