#include "core/trace/module_tree.h"

#include <map>

#include "core/trace/roofline.h"

namespace fusescope {

std::vector<ModuleFigures> module_tree(const RealStep& step) {
  struct Node {
    ModuleFigures figures;
    Node* parent = nullptr;
    std::vector<Node*> children;
    bool is_used = false;
  };
  Node top;
  std::map<std::string, Node> nodes;
  for (const TracedModule& module : step.modules) {
    // Parents come first, so that no file can make a loop of them.
    const auto parent = module.parent ? nodes.find(*module.parent) : nodes.end();
    Node* above = parent == nodes.end() ? &top : &parent->second;
    const auto [node, is_new] = nodes.try_emplace(
        module.path, Node{{&step, &module, above == &top ? 0 : above->figures.depth + 1, 0, 0, 0.0}, above});
    if (is_new) above->children.push_back(&node->second);
    for (Node* used = &node->second; module.calls > 0 && used != nullptr; used = used->parent)
      used->is_used = true;
  }
  for (const OpTotal& op : step.ops) {
    const auto own = op.module ? nodes.find(*op.module) : nodes.end();
    if (own == nodes.end() || (op.phase != Phase::kForward && op.phase != Phase::kBackward)) continue;
    for (Node* node = &own->second; node != &top; node = node->parent) {
      ModuleFigures& figures = node->figures;
      node->is_used = true;
      (op.phase == Phase::kForward ? figures.forward_us : figures.backward_us) += op.device_ns / 1e3;
      if (is_arithmetic(op) && !op.flops) figures.flops.reset();
      if (figures.flops) *figures.flops += op.flops.value_or(0);
    }
  }
  std::vector<ModuleFigures> rows;
  for (std::vector<const Node*> waiting(top.children.rbegin(), top.children.rend()); !waiting.empty();) {
    const Node* node = waiting.back();
    waiting.pop_back();
    if (node->is_used) rows.push_back(node->figures);
    waiting.insert(waiting.end(), node->children.rbegin(), node->children.rend());
  }
  return rows;
}

}  // namespace fusescope
