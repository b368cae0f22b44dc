#include "core/import/frame_names.h"

#include <algorithm>

#include "core/model/strings.h"
#include "core/ops/op_traits.h"

namespace fusescope {
namespace {

constexpr std::string_view kModulePrefix = "nn.Module: ";

Code code_of_file(std::string_view file) {
  constexpr std::size_t kGeneratedNameBytes = 55;  // Inductor's "c", a hash and ".py"
  static const std::vector<std::string_view> kStandard = split_words(
      "_collections_abc _weakrefset abc asyncio collections concurrent contextlib copy dataclasses enum "
      "functools gzip "
      "importlib inspect json logging multiprocessing os pathlib pickle queue random re runpy selectors "
      "socket "
      "subprocess threading typing warnings weakref");
  if (const std::size_t packages = file.rfind("-packages/"); packages != std::string_view::npos)
    file.remove_prefix(packages + 10);
  const std::string_view top = file.substr(0, file.find_first_of("/."));
  const std::string_view base = file.substr(file.rfind('/') + 1);
  if (file == "torch/serialization.py") return Code::kStandard;  // Saving a checkpoint launches nothing.
  if (is_one_of(top, {"torch", "triton", "thunder", "nvfuser", "nvfuser_direct"}) ||
      file.starts_with("<eval_with_key") || (base.size() == kGeneratedNameBytes && base.starts_with('c')))
    return Code::kFramework;
  return file.starts_with('<') || contains(file, "/lib/python3") || std::ranges::count(kStandard, top) > 0
             ? Code::kStandard
             : Code::kOwn;
}

Label builtin_label(std::string_view name) {
  const std::vector<std::string_view> words = split_words(name.substr(0, name.size() - 1));
  const bool is_torchs = contains_any(name, {" of Tensor ", " of Parameter ", " of type ", " of torch.",
                                             " of PyCapsule ", " of pybind11", "function _"});
  return {.kind = ScopeKind::kFrame,
          .name = std::string(words.size() > 2 ? words[2] : name),
          .code = is_torchs ? Code::kFramework : Code::kStandard};
}

}  // namespace

Label python_label(std::string_view name) {
  if (name.starts_with(kModulePrefix))
    return {ScopeKind::kModule, std::string(name.substr(kModulePrefix.size()))};
  if (name.starts_with("<built-in")) return builtin_label(name);
  const std::size_t close = name.rfind("): ");
  const std::size_t open = name.rfind('(', close);
  if (close == std::string_view::npos || open == std::string_view::npos)
    return {ScopeKind::kFrame, std::string(name)};
  return {.kind = ScopeKind::kFrame,
          .name = std::string(name.substr(close + 3)),
          .file = std::string(name.substr(0, open)),
          .line = as_integer(parse_number(name.substr(open + 1, close - open - 1))).value_or(0),
          .code = code_of_file(name.substr(0, open))};
}

}  // namespace fusescope
