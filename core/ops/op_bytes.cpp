#include "core/ops/op_bytes.h"

#include <algorithm>
#include <map>

#include "core/model/json.h"
#include "core/model/strings.h"
#include "core/ops/op_traits.h"

namespace fusescope {
namespace {

using Shape = std::vector<double>;

struct Tensor {
  Shape shape;
  double element_bytes = 0;
  double distinct_elements = 1;

  [[nodiscard]] double bytes() const { return element_bytes * distinct_elements; }
};

double element_bytes_of(const std::string& type) {
  if (is_one_of(type, {"double", "long int", "long", "c10::complex<float>"})) return 8;
  if (is_one_of(type, {"float", "int", "unsigned int"})) return 4;
  if (is_one_of(type, {"c10::BFloat16", "c10::Half", "short int", "short"})) return 2;
  return is_one_of(type, {"bool", "unsigned char", "signed char"}) || type.starts_with("c10::Float8") ? 1 : 0;
}

// Scalars and the like have an element size of 0. Throws a JSON exception for lists of tensors.
std::vector<Tensor> arguments_of(const TracedOp& op) {
  const Json shapes = Json::parse(op.shapes);
  const Json types = Json::parse(op.types);
  const Json strides = op.strides.empty() ? Json::array() : Json::parse(op.strides);
  std::vector<Tensor> tensors;
  for (std::size_t index = 0; index < shapes.size(); ++index) {
    Tensor& tensor =
        tensors.emplace_back(Tensor{shapes.at(index).get<Shape>(), element_bytes_of(types.at(index))});
    if (tensor.element_bytes == 0 && !tensor.shape.empty()) return {};
    for (std::size_t dim = 0; dim < tensor.shape.size(); ++dim) {
      if (index >= strides.size() || strides.at(index).at(dim) != 0)
        tensor.distinct_elements *= tensor.shape[dim];
    }
  }
  return tensors;
}

double elements_of(const Shape& shape) {
  double elements = 1;
  for (const double length : shape) elements *= length;
  return elements;
}

// How many tensors a pointwise op reads. Its result has their broadcast shape and their widest dtype.
std::size_t pointwise_inputs(std::string_view name) {
  if (is_one_of(name, {"neg", "exp", "log", "sin", "cos", "tanh", "sqrt", "rsqrt", "sigmoid", "silu", "gelu",
                       "relu", "abs", "reciprocal", "clamp_min"}))
    return 1;
  return is_one_of(name, {"add", "sub", "mul", "div", "pow", "gelu_backward", "silu_backward",
                          "threshold_backward", "tanh_backward", "sigmoid_backward"})
             ? 2
             : 0;
}

std::optional<double> pointwise_bytes(const std::vector<Tensor>& inputs) {
  Shape reversed;
  double bytes = 0;
  for (const Tensor& input : inputs) {
    if (input.shape.empty()) continue;
    // Mixed dtypes are promoted by rules that the trace does not show.
    if (input.element_bytes != inputs.front().element_bytes) return std::nullopt;
    bytes += input.bytes();
    reversed.resize(std::max(reversed.size(), input.shape.size()), 1);
    std::transform(input.shape.rbegin(), input.shape.rend(), reversed.begin(), reversed.begin(),
                   [](double a, double b) { return std::max(a, b); });
  }
  return bytes + elements_of(reversed) * inputs.front().element_bytes;
}

std::optional<double> aten_bytes(std::string_view name, std::vector<Tensor> tensors) {
  if (tensors.empty() || tensors.front().element_bytes == 0) return std::nullopt;
  if (name == "fill") return tensors[0].bytes();
  if (name == "copy")
    return tensors.size() < 2 ? std::nullopt : std::optional(tensors[0].bytes() + tensors[1].bytes());
  if (const std::size_t count = pointwise_inputs(name)) {
    tensors.resize(count);
    return pointwise_bytes(tensors);
  }
  const std::size_t left = name == "addmm" ? 1 : 0;
  if (tensors.size() < left + 2 || tensors[left].shape.empty() || tensors[left + 1].shape.empty())
    return std::nullopt;
  Shape result = tensors[left].shape;
  result.back() = tensors[left + 1].shape.back();
  return (left == 1 ? tensors[0].bytes() : 0) + tensors[left].bytes() + tensors[left + 1].bytes() +
         elements_of(result) * tensors[left].element_bytes;
}

std::string aten_name(const std::string& op) {
  return op.starts_with("aten::") ? std::string(op_name("aten." + op.substr(6))) : "";
}

}  // namespace

bool has_byte_rule(const std::string& op) {
  const std::string name = aten_name(op);
  return op.starts_with("triton_") || pointwise_inputs(name) > 0 ||
         is_one_of(name, {"fill", "copy", "mm", "bmm", "addmm"});
}

std::optional<OpBytes> op_bytes(const TracedOp& op) {
  if (const auto gigabytes = parse_number(op.gigabytes); gigabytes > 0)
    return OpBytes{*gigabytes * 1e9, "the bytes are Inductor's own estimate"};
  if (op.shapes.empty()) return std::nullopt;
  try {
    const std::vector<Tensor> tensors = arguments_of(op);
    if (!op.name.starts_with("triton_")) {
      const auto bytes = aten_bytes(aten_name(op.name), tensors);
      return bytes ? std::optional(OpBytes{*bytes, "the bytes are from the op's recorded shapes"})
                   : std::nullopt;
    }
    OpBytes sum{
        0, "rough: each argument is counted once and whole, though it may be sliced, or updated in place"};
    for (const Tensor& tensor : tensors) sum.bytes += tensor.bytes();
    return sum;
  } catch (const Json::exception&) {
    return std::nullopt;
  }
}

}  // namespace fusescope
