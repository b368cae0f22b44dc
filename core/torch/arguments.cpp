#include "core/torch/arguments.h"

#include <ATen/core/jit_type.h>
#include <ATen/ops/_unsafe_view.h>
#include <ATen/ops/empty.h>
#include <c10/core/GradMode.h>

#include <algorithm>
#include <bit>

namespace fusescope {
namespace {

using NamedValue = std::pair<std::string, c10::IValue>;

bool is_tensor(const c10::IValue& value) { return value.isTensor() && value.toTensor().defined(); }
bool is_container(const c10::IValue& value) {
  return value.isList() || value.isTuple() || value.isGenericDict();
}

std::string subscript(const c10::IValue& key) {
  if (key.isString()) return c10::str("['", key.toStringRef(), "']");
  return key.isTensor() ? "[a tensor]" : c10::str("[", key, "]");
}

std::vector<NamedValue> numbered(const std::string& path, c10::ArrayRef<c10::IValue> values) {
  std::vector<NamedValue> items;
  for (const c10::IValue& value : values) items.emplace_back(c10::str(path, "[", items.size(), "]"), value);
  return items;
}

std::vector<NamedValue> items_of(const std::string& path, const c10::IValue& container) {
  if (container.isList()) return numbered(path, container.toListRef());
  if (container.isTuple()) return numbered(path, container.toTupleRef().elements().asArrayRef());
  std::vector<NamedValue> items;
  for (const auto& entry : container.toGenericDict()) {
    items.emplace_back(path + subscript(entry.key()), entry.value());
  }
  return items;
}

std::vector<NamedValue> items_of(const Args& args, const Kwargs& kwargs) {
  std::vector<NamedValue> items = numbered("args", args);
  for (const auto& [key, value] : std::map(kwargs.begin(), kwargs.end())) {
    items.emplace_back("kwargs" + subscript(key), value);
  }
  return items;
}

void descend(const std::vector<NamedValue>& items, std::vector<const void*>& ancestors,
             std::vector<NamedValue>& found) {
  for (const auto& [path, value] : items) {
    found.emplace_back(path, value);
    if (!is_container(value) || std::ranges::count(ancestors, value.internalToPointer()) > 0) continue;
    ancestors.push_back(value.internalToPointer());
    descend(items_of(path, value), ancestors, found);
    ancestors.pop_back();
  }
}

// Each value at any depth, with the expression that reaches it.
std::vector<NamedValue> values_in(const std::vector<NamedValue>& items) {
  std::vector<const void*> ancestors;
  std::vector<NamedValue> found;
  descend(items, ancestors, found);
  return found;
}

// Whether a storage, sizes and strides are all there is to it.
bool is_plain(const at::Tensor& tensor) {
  return tensor.layout() == at::kStrided && tensor.has_storage() && !tensor.is_nested() &&
         !tensor.is_quantized() && !tensor.key_set().has(c10::DispatchKey::Python);
}

at::Tensor bytes_of(const at::Tensor& tensor) {
  return at::empty({0}, at::TensorOptions(at::kByte).device(tensor.device())).set_(tensor.storage());
}

// Copies to and from the GPU are several times faster with pinned memory.
at::Tensor clone_bytes(const at::Tensor& bytes) {
  return at::empty(bytes.sizes(), bytes.options().pinned_memory(bytes.is_pinned())).copy_(bytes);
}

ValueState state_of(const std::string& path, const c10::IValue& value) {
  if (!is_tensor(value)) return {path, value};
  const at::Tensor& tensor = value.toTensor();
  std::vector<std::int64_t> traits{tensor.is_inference() ? 0 : tensor._version(), tensor.requires_grad(),
                                   static_cast<std::int64_t>(tensor.scalar_type())};
  if (is_plain(tensor)) {
    traits.push_back(reinterpret_cast<std::intptr_t>(tensor.storage().unsafeGetStorageImpl()));
    traits.push_back(tensor.storage_offset());
    traits.insert(traits.end(), tensor.sizes().begin(), tensor.sizes().end());
    traits.insert(traits.end(), tensor.strides().begin(), tensor.strides().end());
  }
  return {path, value, std::move(traits)};
}

// With no version counter and no bytes to compare, a change would go unseen.
bool is_opaque(const ValueState& state) {
  return is_tensor(state.value) && state.value.toTensor().is_inference() && !is_plain(state.value.toTensor());
}

// Autograd forbids updating a leaf in place. Unlike a clone, this keeps the storage and the strides.
at::Tensor non_leaf_alias(const at::Tensor& leaf) {
  const c10::AutoGradMode record(true);
  at::Tensor alias = at::_unsafe_view(leaf, leaf.sizes());
  const c10::NoGradGuard no_record;
  return alias.as_strided_(leaf.sizes(), leaf.strides(), leaf.storage_offset());
}

}  // namespace

c10::Device infer_device(const Args& args, const Kwargs& kwargs) {
  constexpr std::size_t kMostPaths = 5;
  using Group = std::pair<c10::Device, std::vector<std::string>>;
  const std::vector<NamedValue> items = items_of(args, kwargs);
  std::vector<Group> groups;
  for (const auto& [path, value] : values_in(items)) {
    if (!is_tensor(value)) continue;
    const c10::Device device = value.toTensor().device();
    auto group = std::ranges::find(groups, device, &Group::first);
    if (group == groups.end()) group = groups.insert(group, {device, {}});
    if (group->second.size() < kMostPaths) group->second.push_back(path);
  }
  if (groups.size() == 1) return groups.front().first;

  std::vector<std::string> faults;
  if (!groups.empty()) {
    for (const auto& [device, paths] : groups)
      faults.push_back(c10::str(c10::Join(", ", paths), " on ", device));
    throw ArgumentError(c10::str("The arguments are on several devices: ", c10::Join("; ", faults),
                                 ". Move them, or pass a device."));
  }
  for (const auto& [path, value] : items) {
    faults.push_back(c10::str(path, " is ", value.isTensor() ? "an undefined tensor" : value.tagKind()));
  }
  if (faults.empty()) faults.emplace_back("args and kwargs are empty");
  throw ArgumentError(c10::str("No tensor tells the device: ", c10::Join(", ", faults), ". Pass a device."));
}

bool ValueState::operator==(const ValueState& other) const {
  if (path != other.path || traits != other.traits) return false;
  if (value.isDouble() && other.value.isDouble()) {  // By bits, so that NaN equals itself.
    return std::bit_cast<std::int64_t>(value.toDouble()) ==
           std::bit_cast<std::int64_t>(other.value.toDouble());
  }
  return value.is(other.value);
}

FreshArguments::FreshArguments(Args original_args, Kwargs original_kwargs)
    : original_args_(std::move(original_args)), original_kwargs_(std::move(original_kwargs)) {
  restore();
  first_outline_ = outline();
}

FreshArguments::~FreshArguments() { break_cycles(); }

void FreshArguments::break_cycles() {
  for (const c10::IValue& holder : self_holders_)
    holder.isList() ? holder.toList().clear() : holder.toGenericDict().clear();
  self_holders_.clear();
}

void FreshArguments::restore() {
  break_cycles();
  args.clear();
  kwargs.clear();
  hidden_leaves_.clear();
  for (auto& [storage, buffer] : buffers_) {
    if (buffer.stand_in.storage().nbytes() == storage->nbytes()) {
      buffer.stand_in.copy_(buffer.original);
    } else {
      buffer.stand_in = clone_bytes(buffer.original);
    }
  }
  Copies made;
  for (const c10::IValue& value : original_args_) args.push_back(copy(value, made));
  for (const auto& [key, value] : original_kwargs_) kwargs.emplace(key, copy(value, made));
}

bool FreshArguments::changed() const {
  if (outline() != first_outline_ || std::ranges::any_of(first_outline_, is_opaque)) return true;
  // A kernel that writes through a pointer bumps no version counter.
  return std::ranges::any_of(buffers_, [](const auto& entry) {
    const Buffer& buffer = entry.second;
    return !buffer.original.is_meta() && !buffer.original.equal(bytes_of(buffer.stand_in));
  });
}

std::vector<ValueState> FreshArguments::outline() const {
  std::vector<NamedValue> items = items_of(args, kwargs);
  std::ranges::move(numbered("leaves", hidden_leaves_), std::back_inserter(items));
  std::vector<ValueState> states;
  for (const auto& [path, value] : values_in(items)) {
    states.push_back(state_of(path, value));
    if (is_tensor(value) && value.toTensor().is_leaf()) {
      states.push_back(state_of(path + ".grad", value.toTensor().grad()));
    }
  }
  return states;
}

c10::IValue FreshArguments::copy(const c10::IValue& value, Copies& made) {
  if (!is_tensor(value) && !is_container(value)) return value;
  const void* const address = value.internalToPointer();
  if (const auto known = made.find(address); known != made.end()) {
    const auto is_known = [&](const c10::IValue& holder) { return holder.isSameIdentity(known->second); };
    if (std::ranges::any_of(being_filled_, is_known)) self_holders_.push_back(known->second);
    return known->second;
  }

  if (value.isTensor()) return made[address] = copy_tensor(value.toTensor(), made);
  if (value.isTuple()) {
    Args items;
    for (const c10::IValue& item : value.toTupleRef().elements()) items.push_back(copy(item, made));
    return made[address] = c10::ivalue::Tuple::createNamed(std::move(items), value.toTupleRef().type());
  }
  // A list or dict is noted before it is filled, since it may hold itself.
  if (value.isList()) {
    const c10::impl::GenericList list = value.toList().copy();
    being_filled_.push_back(made[address] = list);
    for (std::size_t index = 0; index < list.size(); ++index) list.set(index, copy(list.get(index), made));
    being_filled_.pop_back();
    return list;
  }
  const c10::impl::GenericDict dict = value.toGenericDict().copy();
  being_filled_.push_back(made[address] = dict);
  for (const auto& entry : dict) entry.setValue(copy(entry.value(), made));
  being_filled_.pop_back();
  return dict;
}

at::Tensor FreshArguments::copy_tensor(const at::Tensor& tensor, Copies& made) {
  at::Tensor leaf = copy_data(tensor).set_requires_grad(tensor.requires_grad());
  if (tensor.is_leaf()) {
    if (tensor.grad().defined()) leaf.mutable_grad() = copy(tensor.grad(), made).toTensor();
    return leaf;
  }
  hidden_leaves_.emplace_back(leaf);
  return is_plain(leaf) ? non_leaf_alias(leaf) : leaf.clone();
}

at::Tensor FreshArguments::copy_data(const at::Tensor& tensor) {
  if (!is_plain(tensor)) return tensor.detach().clone();
  Buffer& buffer = buffers_[tensor.storage().unsafeGetStorageImpl()];
  if (!buffer.original.defined()) {
    buffer.original = bytes_of(tensor);
    buffer.stand_in = clone_bytes(buffer.original);
  }
  at::Tensor stand_in = at::empty({0}, tensor.options());
  stand_in.set_(buffer.stand_in.storage(), tensor.storage_offset(), tensor.sizes(), tensor.strides());
  stand_in._set_conj(tensor.is_conj());
  stand_in._set_neg(tensor.is_neg());
  return stand_in;
}

}  // namespace fusescope
