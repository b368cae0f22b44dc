#include "core/ops/kernel_label.h"

#include <algorithm>
#include <array>
#include <boost/algorithm/string/erase.hpp>
#include <boost/algorithm/string/split.hpp>
#include <map>
#include <vector>

#include "core/model/strings.h"

namespace fusescope {
namespace {

std::vector<std::string_view> words_of(std::string_view text) {
  std::vector<std::string_view> words;
  std::erase(boost::split(words, text, std::not_fn(is_word_character), boost::token_compress_on), "");
  return words;
}

// ATen runs most operators through a few generic kernels, and names the operator in a template argument.
std::string_view operator_in(std::string_view template_arguments) {
  constexpr std::array kWrappers{"BinaryFunctor", "AUnaryFunctor", "BUnaryFunctor", "ReduceOp"};
  for (const std::string_view word : words_of(template_arguments)) {
    if (word.starts_with("gpu_") || std::ranges::count(kWrappers, word) != 0) continue;
    if (contains_any(word, {"Functor", "_kernel", "_functor", "Ops", "Epilogue"})) return word;
  }
  return {};
}

// Where the bracket that closes just before `end` opens, or else `end`. Within parentheses, < and > may
// compare.
std::size_t start_of_brackets(std::string_view text, std::size_t end, char closing) {
  if (end == 0 || text[end - 1] != closing) return end;
  int parentheses = 0;
  int angles = 0;
  for (std::size_t at = end; at-- > 0;) {
    parentheses += text[at] == ')' ? 1 : text[at] == '(' ? -1 : 0;
    if (parentheses == 0) angles += text[at] == '>' ? 1 : text[at] == '<' ? -1 : 0;
    if (parentheses == 0 && angles == 0) return at;
  }
  return end;
}

// From the end, since the return type may be a template too.
std::size_t end_of_function_name(std::string_view text) {
  return start_of_brackets(text, start_of_brackets(text, text.size(), ')'), '>');
}

struct Namesake {
  std::vector<std::string_view> words;
  std::string* label = nullptr;
  std::vector<std::string> differences;
};

// Without namespaces. Types and functions say more than numbers do, and so come first.
std::vector<std::string_view> telling_words(std::string_view name) {
  std::vector<std::string_view> words = words_of(name);
  std::erase_if(words, [&](std::string_view word) {
    return name.substr(word.data() - name.data() + word.size()).starts_with("::");
  });
  std::ranges::stable_sort(words, {}, [](std::string_view word) { return is_digit(word.front()); });
  return words;
}

void note_differences(const std::vector<Namesake*>& group, std::size_t position) {
  constexpr std::size_t kMostDifferences = 4;
  if (group.size() < 2 || group.front()->differences.size() == kMostDifferences) return;
  std::map<std::string_view, std::vector<Namesake*>> parts;
  for (; parts.size() < 2; ++position) {
    parts.clear();
    for (Namesake* own : group)
      parts[position < own->words.size() ? own->words[position] : ""].push_back(own);
    if (parts.size() == 1 && parts.begin()->first.empty()) return;
  }
  for (const auto& [word, part] : parts) {
    for (Namesake* own : part) own->differences.emplace_back(word);
    note_differences(part, position);
  }
}

}  // namespace

std::string function_name(std::string_view kernel) {
  const std::vector<std::string_view> words = words_of(kernel.substr(0, end_of_function_name(kernel)));
  return words.empty() ? "" : std::string(words.back());
}

std::string kernel_label(std::string_view name) {
  std::string text = boost::erase_all_copy(std::string(name), "(anonymous namespace)::");
  if (!text.ends_with(')')) return text;
  const std::size_t name_end = end_of_function_name(text);
  if (name_end == text.size()) return text;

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

std::vector<std::string> distinct_labels(const std::vector<std::string_view>& names) {
  std::map<std::string_view, std::string> labels_by_name;
  std::map<std::string, std::vector<Namesake>> namesakes;
  for (const std::string_view name : names) {
    const auto [entry, is_new] = labels_by_name.try_emplace(name);
    if (!is_new) continue;
    // What follows "Memcpy" is no list of arguments, but says whether the memory is pinned.
    entry->second = name.starts_with("Mem") ? std::string(name) : kernel_label(name);
    namesakes[entry->second].push_back({telling_words(name), &entry->second});
  }
  for (auto& [label, all] : namesakes) {
    std::vector<Namesake*> group;
    for (Namesake& own : all) group.push_back(&own);
    note_differences(group, 0);
    for (Namesake& own : all) {
      std::erase(own.differences, "");
      if (!own.differences.empty()) *own.label += " [" + joined(own.differences, ", ") + "]";
    }
  }
  std::vector<std::string> labels;
  labels.reserve(names.size());
  for (const std::string_view name : names) labels.push_back(labels_by_name.at(name));
  return labels;
}

}  // namespace fusescope
