#include "core/ops/results.h"

#include <algorithm>
#include <map>
#include <stdexcept>

#include "core/model/strings.h"
#include "core/ops/library_ops.h"
#include "core/ops/op_traits.h"

namespace fusescope {
namespace {

const TensorLayout& boolean_type() {
  static const TensorLayout kBoolean{"bool", 1};
  return kBoolean;
}

bool is_floating(const TensorLayout& tensor) { return contains_any(tensor.dtype, {"float", "complex"}); }

// The broadcast shape and the promoted dtype. Tensors without dimensions are scalars, and promote nothing.
template <std::size_t kInputs>
Effects pointwise(const TracedOp& op) {
  if (op.is_in_place) return {kInputs, {0}};
  TensorLayout widest = op.tensor(0);
  Sizes reversed;
  for (std::size_t position = 0; position < kInputs; ++position) {
    if (!op.has_tensor(position) || op.tensor(position).shape.empty()) continue;
    const TensorLayout& input = op.tensor(position);
    if (reversed.empty() || std::pair(is_floating(input), input.element_bytes) >
                                std::pair(is_floating(widest), widest.element_bytes))
      widest = input;
    reversed.resize(std::max(reversed.size(), input.shape.size()), 1);
    std::transform(input.shape.rbegin(), input.shape.rend(), reversed.begin(), reversed.begin(),
                   [](std::int64_t a, std::int64_t b) { return b == 1 ? a : b; });
  }
  return {kInputs, {}, {dense_like(widest, {reversed.rbegin(), reversed.rend()})}};
}

Effects comparison(const TracedOp& op) {
  Effects effects = pointwise<2>(op);
  for (TensorLayout& result : effects.results) result = dense_like(boolean_type(), result.shape);
  return effects;
}

// Statistics per row or channel are too small to count.
template <std::size_t kModel>
Effects like_argument(const TracedOp& op) {
  return {op.arguments.size(), {}, {dense_like(op.tensor(kModel), op.tensor(kModel).shape)}};
}

Effects softmax(const TracedOp& op) {
  return {1, {}, {dense_like(op.is_true(2) ? TensorLayout{"float32", 4} : op.tensor(0), op.tensor(0).shape)}};
}

Effects dropout(const TracedOp& op) {
  return {
      1, {}, {dense_like(op.tensor(0), op.tensor(0).shape), dense_like(boolean_type(), op.tensor(0).shape)}};
}

template <std::size_t kDims>
Effects reduction(const TracedOp& op) {
  if (op.has_tensor(1)) return pointwise<2>(op);  // `max` and `min` of two tensors
  Sizes shape = op.tensor(0).shape;
  const bool is_whole =
      op.arguments.size() <= kDims + 1 || op.arguments[kDims].value.empty() || shape.empty();
  if (is_whole) return {1, {}, {dense_like(op.tensor(0), {})}};
  for (const std::int64_t dim : op.integers(kDims)) shape.at(dim < 0 ? dim + shape.size() : dim) = 1;
  return {1, {}, {dense_like(op.tensor(0), shape)}};
}

Effects concatenation(const TracedOp& op) {
  std::int64_t elements = 0;
  for (const TensorLayout& part : op.arguments.at(0).tensors) elements += part.elements();
  return {1, {}, {dense_like(op.tensor(0), {elements})}};
}

Effects gather(const TracedOp& op) { return {3, {}, {dense_like(op.tensor(0), op.tensor(2).shape)}}; }

Effects index_select(const TracedOp& op) {
  Sizes shape = op.tensor(0).shape;
  const std::int64_t dim = op.integers(1).at(0);
  shape.at(dim < 0 ? dim + shape.size() : dim) = op.tensor(2).elements();
  return {3, {}, {dense_like(op.tensor(0), shape)}};
}

Effects embedding_backward(const TracedOp& op) {
  const Sizes& shape = op.tensor(0).shape;
  return {2, {}, {dense_like(op.tensor(0), {op.integers(2).at(0), shape.at(shape.size() - 1)})}};
}

Effects loss(const TracedOp& op) { return {3, {}, {dense_like(op.tensor(0), {})}}; }

// Parameters come first, then the gradients, which are only read, and then the state.
Effects fused_optimizer(const TracedOp& op) {
  Effects effects{op.arguments.size(), {0}};
  for (std::size_t position = 2; position < op.arguments.size() && op.arguments[position].is_list; ++position)
    effects.changed.push_back(position);
  return effects;
}

Effects foreach_op(const TracedOp& op) {
  Effects effects{op.arguments.size()};
  if (op.is_in_place) return {effects.inputs, {0}};
  const bool reduces = contains_any(op.name, {"_norm", "_foreach_max"}) && op.name != "_foreach_maximum";
  for (const TensorLayout& input : op.arguments.at(0).tensors)
    effects.results.push_back(dense_like(input, reduces ? Sizes{} : input.shape));
  return effects;
}

using EffectsRule = Effects (*)(const TracedOp&);

EffectsRule rule_for(std::string_view name) {
  static const auto kRules = [] {
    const std::vector<std::pair<EffectsRule, std::string_view>> groups{
        {pointwise<1>,
         "abs bitwise_not cos elu erf exp fill gelu hardswish hardtanh leaky_relu log mish neg normal "
         "reciprocal relu rsqrt sigmoid silu sin softplus sqrt tanh tril triu uniform zero"},
        {pointwise<2>,
         "add bitwise_and bitwise_or clamp_max clamp_min copy div gelu_backward hardswish_backward "
         "hardtanh_backward leaky_relu_backward maximum minimum mul native_dropout_backward pow "
         "sigmoid_backward silu_backward sub tanh_backward threshold_backward"},
        {pointwise<3>, "addcdiv addcmul clamp lerp masked_fill where"},
        {comparison, "eq ge gt le logical_and logical_or lt ne"},
        {softmax, "_log_softmax _softmax"},
        {like_argument<0>,
         "_fused_rms_norm _fused_rms_norm_backward _log_softmax_backward_data _softmax_backward_data "
         "cudnn_batch_norm cudnn_batch_norm_backward native_batch_norm native_batch_norm_backward "
         "native_group_norm native_group_norm_backward native_layer_norm native_layer_norm_backward"},
        {like_argument<1>,
         "_adaptive_avg_pool2d_backward avg_pool2d_backward max_pool2d_with_indices_backward "
         "nll_loss_backward"},
        {dropout, "native_dropout"},
        {reduction<1>, "all amax amin any argmax max mean min sum"},
        {reduction<2>, "linalg_vector_norm"},
        {concatenation, "cat"},
        {gather, "gather"},
        {index_select, "index_select"},
        {embedding_backward, "embedding_dense_backward"},
        {loss, "nll_loss_forward"},
        {fused_optimizer, "_fused_adagrad _fused_adam _fused_adamw _fused_sgd"}};
    std::map<std::string_view, EffectsRule> rules;
    for (const auto& [rule, names] : groups) {
      for (const std::string_view known : split_words(names)) rules[known] = rule;
    }
    return rules;
  }();
  const auto found = kRules.find(name);
  if (found != kRules.end()) return found->second;
  return name.starts_with("_foreach_") ? foreach_op : nullptr;
}

}  // namespace

bool has_known_effects(std::string_view name) { return is_library_call(name) || rule_for(name) != nullptr; }

Effects effects_of(const TracedOp& op) {
  if (const EffectsRule rule = rule_for(op.name)) return rule(op);
  LibraryCall call = library_call(op);
  return {call.inputs, {}, std::move(call.results)};
}

}  // namespace fusescope
