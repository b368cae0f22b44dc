#include "core/regions/segments/dump_expression.h"

#include <algorithm>

#include "core/model/strings.h"
#include "core/ops/op_traits.h"

namespace fusescope {
namespace {

constexpr std::size_t kNotFound = std::string_view::npos;
constexpr std::size_t kLongestTensorHead = 64;

// The position of the bracket that closes the one at `open`.
std::size_t closing(std::string_view text, std::size_t open, char close) {
  int depth = 0;
  for (std::size_t at = open; at < text.size(); ++at) {
    depth += text[at] == text[open] ? 1 : text[at] == close ? -1 : 0;
    if (depth == 0) return at;
  }
  return kNotFound;
}

std::vector<std::string> extents_in(std::string_view axes) {
  std::vector<std::string> extents;
  for (std::size_t open = 0; (open = axes.find('{')) != kNotFound;) {
    const std::size_t close = closing(axes, open, '}');
    if (close == kNotFound) break;
    const char kind = axes[axes.find_last_of(", ", open) + 1];
    if (kind != 'r') extents.emplace_back(kind == 'b' ? "1" : axes.substr(open + 1, close - open - 1));
    axes.remove_prefix(close + 1);
  }
  return extents;
}

// Also gives the text with each tensor cut down to "T".
std::pair<std::vector<DumpTensor>, std::string> split_tensors(std::string_view text) {
  std::vector<DumpTensor> tensors;
  std::string rest;
  for (std::size_t at = 0; at < text.size(); ++at) {
    rest += text[at];
    const bool starts_word = at == 0 || !is_word_character(text[at - 1]);
    if (text[at] != 'T' || !starts_word || at + 1 == text.size() || !is_digit(text[at + 1])) continue;
    const std::string_view head =
        text.substr(at, text.substr(at, kLongestTensorHead).find_first_of("[ (),;"));
    const std::size_t open = at + head.size();
    if (open == text.size() || text[open] != '[') continue;
    const std::size_t close = closing(text, open, ']');
    if (close == kNotFound) break;
    const std::size_t memory = head.find('_');
    const std::size_t dtype = memory == kNotFound ? kNotFound : head.find('_', memory + 1);
    tensors.push_back({std::string(head.substr(0, memory)),
                       std::string(dtype == kNotFound ? "" : head.substr(dtype + 1)),
                       extents_in(text.substr(open + 1, close - open - 1))});
    at = close;
  }
  return {std::move(tensors), std::move(rest)};
}

std::string call_name(std::string_view name, std::string_view text) {
  if (name == "reduction") {
    return contains(text, "op = add") ? "sum"
           : contains(text, "max")    ? "max"
           : contains(text, "min")    ? "min"
                                      : "reduction";
  }
  if (name.starts_with("__")) return "cast";
  const std::string_view stem = name.substr(0, name.size() - 1);
  const bool is_float_form =
      name.ends_with('f') && is_one_of(stem, {"sin", "cos", "tan", "tanh", "exp", "log", "sqrt", "rsqrt",
                                              "erf", "pow", "floor", "ceil", "log1p"});
  return std::string(is_float_form ? stem : name);
}

// `text` is what follows the equals sign, with its tensors cut down.
std::string op_of(std::string_view text) {
  static const std::map<std::string_view, std::string_view> kInfix{
      {"+", "add"},         {"-", "sub"},         {"*", "mul"},        {"/", "div"},
      {"%", "remainder"},   {"<", "lt"},          {">", "gt"},         {"<=", "le"},
      {">=", "ge"},         {"==", "eq"},         {"!=", "ne"},        {"&&", "bitwise_and"},
      {"&", "bitwise_and"}, {"||", "bitwise_or"}, {"|", "bitwise_or"}, {"^", "bitwise_xor"}};
  const std::string_view name = trimmed(text.substr(0, text.find('(')));
  const bool is_call = contains(text, "(") && !name.empty() && !is_one_of(name, {"double", "float"}) &&
                       std::ranges::all_of(name, [](char c) { return is_word_character(c) || c == '.'; });
  if (is_call) return call_name(name, text);
  for (const std::string_view word : split_words(text)) {
    if (kInfix.contains(word)) return std::string(kInfix.at(word));
  }
  return text.starts_with('-')   ? "neg"
         : text.starts_with('(') ? "cast"
         : text.starts_with('!') ? "bitwise_not"
                                 : "Set";
}

// Every operation is printed in its own parentheses, so there is no precedence to mind.
class ExtentReader {
 public:
  ExtentReader(std::string_view text, const Symbols& symbols) : rest_(text), symbols_(symbols) {}

  std::optional<double> whole() {
    const auto value = sum();
    return trimmed(rest_).empty() ? value : std::nullopt;
  }

 private:
  bool take(char wanted) {
    rest_ = trimmed(rest_);
    if (!rest_.starts_with(wanted)) return false;
    rest_.remove_prefix(1);
    return true;
  }

  std::optional<double> sum() {
    const auto left = operand();
    for (const char sign : {'+', '-', '*', '/'}) {
      if (!take(sign)) continue;
      const auto right = operand();
      if (!left || !right) return std::nullopt;
      return sign == '+'   ? *left + *right
             : sign == '-' ? *left - *right
             : sign == '*' ? *left * *right
                           : std::trunc(*left / *right);
    }
    return left;
  }

  std::optional<double> operand() {
    if (take('-')) {
      const auto value = operand();
      return value ? std::optional(-*value) : std::nullopt;
    }
    const std::string word(rest_.begin(), std::ranges::find_if_not(rest_, is_word_character));
    rest_.remove_prefix(word.size());
    if (take('(')) return call(word);
    return symbols_.contains(word) ? static_cast<double>(symbols_.at(word)) : parse_number(word);
  }

  std::optional<double> call(const std::string& function) {
    const auto first = sum();
    const auto second = take(',') ? sum() : first;
    if (!take(')') || !first || !second) return std::nullopt;
    if (function.empty() || function == "__to_index") return first;
    if (function == "fmax" || function == "max") return std::max(first, second);
    if (function == "fmin" || function == "min") return std::min(first, second);
    if (function == "ceilDiv") return std::ceil(*first / *second);
    return std::nullopt;
  }

  std::string_view rest_;
  const Symbols& symbols_;
};

std::optional<std::int64_t> element_bytes_of(std::string_view dtype) {
  if (is_one_of(dtype, {"bool", "int8_t", "uint8_t", "__e4m3", "__e5m2", "__e8m0"})) return 1;
  if (is_one_of(dtype, {"__half", "__bfloat", "int16_t", "uint16_t"})) return 2;
  if (is_one_of(dtype, {"float", "int", "uint32_t"})) return 4;
  if (is_one_of(dtype, {"double", "int64_t", "uint64_t", "std::complex<float>"})) return 8;
  if (dtype == "std::complex<double>") return 16;
  return std::nullopt;
}

}  // namespace

std::vector<DumpTensor> tensors_in(std::string_view text) { return split_tensors(text).first; }

DumpExpression expression_of(std::string_view text) {
  const std::size_t equals = std::min(text.find(" = "), text.size());
  const std::string_view right = text.substr(std::min(equals + 3, text.size()));
  auto [operands, outline] = split_tensors(right);
  return {tensors_in(text.substr(0, equals)), std::move(operands), op_of(trimmed(outline)),
          std::string(right)};
}

std::optional<std::int64_t> evaluate_extent(std::string_view extent, const Symbols& symbols) {
  constexpr std::size_t kLongestExtent = 2000;  // Bounds the recursion
  return extent.size() > kLongestExtent ? std::nullopt : as_integer(ExtentReader(extent, symbols).whole());
}

std::optional<TensorLayout> dense_layout(const DumpTensor& tensor, const Symbols& symbols) {
  const auto element_bytes = element_bytes_of(tensor.dtype);
  if (!element_bytes) return std::nullopt;
  TensorLayout layout{.dtype = tensor.dtype.substr(tensor.dtype.find_first_not_of('_')),
                      .element_bytes = *element_bytes};
  auto bytes = static_cast<double>(*element_bytes);
  for (auto extent = tensor.extents.rbegin(); extent != tensor.extents.rend(); ++extent) {
    const auto length = evaluate_extent(*extent, symbols);
    if (length < 0 || !as_integer(bytes *= std::max<double>(1, *length))) return std::nullopt;
    layout.strides.insert(layout.strides.begin(), layout.elements());
    layout.shape.insert(layout.shape.begin(), *length);
  }
  return layout;
}

Symbols bind_symbols(const std::vector<DumpTensor>& inputs, const std::vector<TensorLayout>& arguments) {
  Symbols symbols;
  for (std::size_t index = 0; index < std::min(inputs.size(), arguments.size()); ++index) {
    const std::vector<std::string>& extents = inputs[index].extents;
    for (std::size_t dim = 0; dim < std::min(extents.size(), arguments[index].shape.size()); ++dim) {
      if (extents[dim].starts_with('i')) symbols[extents[dim]] = arguments[index].shape[dim];
    }
  }
  return symbols;
}

}  // namespace fusescope
