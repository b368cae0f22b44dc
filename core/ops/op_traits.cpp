#include "core/ops/op_traits.h"

#include <algorithm>

#include "core/model/strings.h"

namespace fusescope {

std::string_view op_name(std::string_view target) {
  std::string_view name = target.substr(target.find('.') + 1);
  name = name.substr(0, name.find('.'));
  if (name.ends_with('_') && !name.ends_with("__")) name.remove_suffix(1);
  return name;
}

bool is_one_of(std::string_view name, std::initializer_list<std::string_view> names) {
  return std::ranges::find(names, name) != names.end();
}

bool is_boundary(std::string_view target) {
  if (!target.starts_with("aten.") && !target.starts_with("prims.")) return true;
  const std::string_view name = op_name(target);
  if (contains_any(name, {"convolution", "attention", "embedding", "cudnn", "miopen", "mkldnn", "linalg",
                          "fft", "_mm", "rnn", "lstm", "gru", "ctc_loss", "cdist", "transformer"}))
    return true;
  return is_one_of(name, {"mm", "bmm", "addmm", "addbmm", "baddbmm", "mv", "addmv", "dot", "vdot", "matmul",
                          "linear", "_addmm_activation", "_trilinear", "cholesky", "triangular_solve", "set",
                          "resize", "as_strided", "as_strided_scatter"});
}

bool is_gather(std::string_view name) {
  return is_one_of(name, {"gather", "index", "_unsafe_index", "index_select", "take", "take_along_dim",
                          "take_along_axis", "embedding", "nll_loss_forward", "nll_loss2d_forward"});
}

bool is_view(const Op& op, const Layouts& layouts) {
  if (!op.mutates.empty()) return false;
  const std::vector<std::string> arguments = refs_in(op);
  return std::ranges::all_of(op.results, [&](const Value& result) {
    return result.tensor && std::ranges::any_of(arguments, [&](const std::string& name) {
             const auto layout = layouts.find(name);
             return layout != layouts.end() && layout->second.storage == result.tensor->storage;
           });
  });
}

bool is_allocation(const Op& op) { return contains(op_name(op.target), "empty"); }

bool is_part(const Op& op, const Layouts& layouts) { return !is_allocation(op) && !is_view(op, layouts); }

const Json& argument(const Op& op, std::size_t position, const char* keyword) {
  static const Json kAbsent;
  if (position < op.args.size()) return op.args[position];
  return op.kwargs.contains(keyword) ? op.kwargs[keyword] : kAbsent;
}

}  // namespace fusescope
