#include "core/analysis/kernel_label.h"

#include <algorithm>
#include <array>
#include <vector>

#include "core/model/strings.h"

namespace fusescope {
namespace {

std::vector<std::string_view> words_of(std::string_view text) {
  std::vector<std::string_view> words;
  for (const auto* at = text.begin(); (at = std::find_if(at, text.end(), is_word_character)) != text.end();) {
    const auto* end = std::find_if_not(at, text.end(), is_word_character);
    words.emplace_back(at, end);
    at = end;
  }
  return words;
}

// ATen runs most operators through a few generic kernels, and names the operator in a template argument.
std::string_view operator_in(std::string_view template_arguments) {
  constexpr std::array kWrappers{"BinaryFunctor", "AUnaryFunctor", "BUnaryFunctor", "ReduceOp"};
  for (const std::string_view word : words_of(template_arguments)) {
    if (word.starts_with("gpu_") || std::ranges::count(kWrappers, word) != 0) continue;
    for (const std::string_view mark : {"Functor", "_kernel", "_functor", "Ops", "Epilogue"}) {
      if (word.find(mark) != std::string_view::npos) return word;
    }
  }
  return {};
}

}  // namespace

std::string kernel_label(std::string_view name) {
  constexpr std::string_view kAnonymous = "(anonymous namespace)::";
  std::string text(name);
  for (std::size_t at = 0; (at = text.find(kAnonymous)) != std::string::npos;)
    text.erase(at, kAnonymous.size());
  const std::size_t name_end = text.find_first_of("<(");
  if (name_end == std::string::npos || !text.ends_with(')')) return text;

  const auto qualified = words_of(std::string_view(text).substr(0, name_end));
  if (qualified.empty()) return text;
  std::string label(qualified.back());
  // CUTLASS launches all its kernels through one template.
  const auto arguments = words_of(std::string_view(text).substr(name_end));
  if (label.starts_with("Kernel") && !arguments.empty() && arguments.front().starts_with("cutlass"))
    return std::string(arguments.front());
  if (text[name_end] == '<') {
    const std::string_view inner = operator_in(std::string_view(text).substr(name_end));
    if (!inner.empty()) label += "<" + std::string(inner) + ">";
  }
  return label;
}

}  // namespace fusescope
