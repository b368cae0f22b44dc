#include <fmt/core.h>

#include <algorithm>
#include <numeric>

#include "core/findings/rules.h"
#include "core/model/strings.h"
#include "core/ops/library_ops.h"

namespace fusescope {
namespace {

using Shape = std::vector<std::int64_t>;

// A causal kernel skips the half of the scores that a mask only hides.
constexpr double kMaskedAwayShare = 0.5;

// Batch and heads count as one, since matmuls flatten them.
Shape as_matrices(const Shape& shape) {
  if (shape.size() < 3) return {};
  return {std::accumulate(shape.begin(), shape.end() - 2, std::int64_t{1}, std::multiplies{}),
          shape[shape.size() - 2], shape.back()};
}

bool touches_any(const OpTotal& op, const std::set<Shape>& shapes) {
  return std::ranges::any_of(op.tensors,
                             [&](const Shape& shape) { return shapes.contains(as_matrices(shape)); });
}

// What a batched matmul gives, a softmax takes, and a second batched matmul takes again.
std::set<Shape> score_shapes(const Ledger& ledger) {
  std::set<Shape> products;
  std::set<Shape> factors;
  for (const OpTotal* op :
       ledger.ops([](const OpTotal& own) { return own.op == "aten::bmm" || own.op == "aten::baddbmm"; })) {
    const std::size_t first = op->op == "aten::bmm" ? 0 : 1;
    if (op->phase != Phase::kForward || op->tensors.size() < first + 2) continue;
    const Shape& left = op->tensors[first];
    const Shape& right = op->tensors[first + 1];
    if (left.size() != 3 || right.size() != 3) continue;
    products.insert({left[0], left[1], right[2]});
    factors.insert(left);
  }
  std::set<Shape> scores;
  for (const OpTotal* op :
       ledger.ops([](const OpTotal& own) { return contains(own.op.value_or(""), "softmax"); })) {
    for (const Shape& shape : op->tensors) {
      if (const Shape matrices = as_matrices(shape);
          products.contains(matrices) && factors.contains(matrices))
        scores.insert(matrices);
    }
  }
  return scores;
}

// A fused kernel takes about as long as the matmuls alone do, so all else that touches the scores is won.
bool find_stored_scores(Ledger& ledger) {
  const std::set<Shape> scores = score_shapes(ledger);
  Ops ops = ledger.ops([&](const OpTotal& op) {
    return is_of_model(op) && op.kind != WorkKind::kMatmul && op.kind != WorkKind::kAttention &&
           touches_any(op, scores);
  });
  const double ns = device_ns_of(ops);
  if (!ledger.is_notable(ns)) return false;
  std::ranges::stable_partition(ops,
                                [](const OpTotal* op) { return contains(op->op.value_or(""), "softmax"); });
  const bool is_fallback = std::ranges::any_of(ops, [](const OpTotal* op) {
    return contains(op->within.value_or("") + op->op.value_or(""), "scaled_dot_product") ||
           contains(op->op.value_or(""), "safe_softmax");
  });
  const Shape& shape = *scores.rbegin();
  ledger.add(
      {.kind = FindingKind::kAttention,
       .text = fmt::format("Attention{} {}, so its scores of {} x {} go through memory, which takes {}.",
                           where_text(ops.front()->source, ops.front()->module),
                           is_fallback ? "falls back to scaled_dot_product_attention's math form"
                                       : "is written as matmuls and a softmax",
                           shape[1], shape[2], ledger.per_step(ns)),
       .advice =
           is_fallback
               ? "Its fused kernels need four dimensions, one dtype, a head size that is a multiple of 8, "
                 "and on the CPU no dropout. "
                 "Under torch.nn.attention.sdpa_kernel, torch says what stands in the way."
               : "Call torch.nn.functional.scaled_dot_product_attention. Results differ only in rounding.",
       .remedy = is_fallback ? std::optional(Switch::kAttentionBackend) : std::nullopt},
      ops, ledger.claim(ops, ns, ledger.launching_ns(ops)));
  return true;
}

void find_dense_mask(Ledger& ledger) {
  const Ops ops = ledger.ops([](const OpTotal& op) {
    const auto mask = attention_mask_position(aten_name(op.op.value_or("")));
    return mask && *mask < op.tensors.size() && op.tensors[*mask].size() >= 2 &&
           op.tensors[*mask].rbegin()[1] > 1 && op.flops == op.least_flops;
  });
  const double ns = kMaskedAwayShare * device_ns_of(ops);
  if (!ledger.is_notable(ns)) return;
  ledger.add({.kind = FindingKind::kAttention,
              .text = fmt::format("Attention{} is given a dense mask, so it can skip nothing, and takes {}.",
                                  where_text(ops.front()->source, ops.front()->module),
                                  ledger.per_step(device_ns_of(ops))),
              .advice = "If the mask is only causal, pass is_causal=True in its place. For other patterns, "
                        "use flex_attention with a block mask. "
                        "The price holds for a mask that hides half of the scores.",
              .remedy = Switch::kConstantMask},
             ops, ledger.claim(ops, ns));
}

}  // namespace

void find_attention(Ledger& ledger) {
  if (!find_stored_scores(ledger)) find_dense_mask(ledger);
}

}  // namespace fusescope
