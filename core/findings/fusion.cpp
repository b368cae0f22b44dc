#include <fmt/core.h>

#include "core/findings/rules.h"
#include "core/model/quantity_text.h"
#include "core/model/strings.h"
#include "core/ops/results.h"

namespace fusescope {

bool is_fusible(const OpTotal& op) {
  if (!is_of_model(op) || op.compiled || (op.kind != WorkKind::kOther && op.kind != WorkKind::kCopy))
    return false;
  const std::string name = aten_name(op.op.value_or(""));
  return has_known_effects(name) && !contains(name, "embedding") &&
         !contains_any(op.kernels.front().name, {"HtoD", "DtoH", "PtoP"});
}

void find_fusion(Ledger& ledger) {
  const Ops ops = ledger.ops(is_fusible);
  const double ns = kFusedAwayShare * device_ns_of(ops);
  const CompileEvent* unused = ledger.compile_event(CompileKind::kNeverCalled);
  const bool is_unused = unused != nullptr && ledger.step().compiler == "eager";
  if (!ledger.is_notable(ns) && !is_unused) return;
  const bool is_compiled = ledger.step().compiler.value_or("eager") != "eager";
  const double launching_ns = ledger.launching_ns(ops);
  Finding finding{
      .kind = FindingKind::kFusion,
      .text = fmt::format(
          "Pointwise ops, norms and copies {}run one by one, which takes {}{}. "
          "A compiler fuses about half of that away.",
          is_compiled ? "outside the compiled code " : "", ledger.per_step(device_ns_of(ops)),
          launching_ns > 0 ? fmt::format(", and the host {} to launch them", ns_text(launching_ns)) : ""),
      .advice = fmt::format("{} Results differ only in rounding, and in the random numbers of dropout.",
                            is_compiled ? "Compile that code too, for example the loss."
                                        : "Compile the model and its loss with torch.compile."),
      .remedy = Switch::kCompile};
  if (is_unused) {
    finding.source = unused->source;
    finding.text = fmt::format("What torch.compile returns{} is never called. {}", where_text(unused->source),
                               finding.text);
    finding.advice =
        "Call what torch.compile returns. Its other methods, such as generate(), call the original module; "
        "model.compile() compiles that in place.";
  }
  ledger.add(std::move(finding), ops, ledger.claim(ops, ns, kFusedAwayShare * launching_ns));
}

}  // namespace fusescope
