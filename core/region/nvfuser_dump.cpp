#include "core/region/nvfuser_dump.h"

#include <algorithm>
#include <cctype>
#include <regex>
#include <sstream>

namespace fusescope {
namespace {

std::vector<DumpTensor> tensors_in(const std::string& text) {
  static const std::regex kTensor(R"((T\d+)_[a-z]+_([^\[ ]+)\[([^\]]*)\])");
  static const std::regex kAxis(R"(([a-z?])[A-Za-z.]*\d+\{([^}]*)\})");
  std::vector<DumpTensor> tensors;
  for (std::sregex_iterator found(text.begin(), text.end(), kTensor), end; found != end; ++found) {
    DumpTensor& tensor = tensors.emplace_back(DumpTensor{(*found)[1], (*found)[2]});
    for (std::sregex_iterator axis((*found)[3].first, (*found)[3].second, kAxis); axis != end; ++axis) {
      if ((*axis)[1] != "r") tensor.extents.push_back((*axis)[1] == "b" ? "1" : (*axis)[2].str());
    }
  }
  return tensors;
}

DumpExpression expression_of(const std::string& text) {
  static const std::regex kCall(R"(^=\s*([A-Za-z_][\w.]*)\s*\()");
  const std::size_t equals = std::min(text.find(" = "), text.size());
  const std::string right = text.substr(std::min(equals + 1, text.size()));
  std::smatch call;
  std::regex_search(right, call, kCall);
  return {tensors_in(text.substr(0, equals)), tensors_in(right), call[1], right};
}

void read_segment_line(const std::string& line, DumpSegment& segment, std::vector<DumpTensor>*& list,
                       std::string& expression) {
  static const std::regex kExpressionNumber(R"(\(\d+\))");
  if (line.starts_with("group id: ")) {
    segment.id = line.substr(line.rfind(' ') + 1);
  } else if (line == "inputs:" || line == "outputs:") {
    list = line == "inputs:" ? &segment.inputs : &segment.outputs;
  } else if (line.empty()) {
    list = nullptr;
  } else if (list != nullptr) {
    std::ranges::move(tensors_in(line), std::back_inserter(*list));
  } else if (std::regex_match(line, kExpressionNumber)) {
    segment.expressions.push_back(expression_of(expression));
    expression.clear();
  } else {
    expression += line + ' ';
  }
}

// Every operation is printed in its own parentheses, so there is no precedence to mind.
class ExtentReader {
 public:
  ExtentReader(std::string_view text, const std::map<std::string, std::int64_t>& symbols)
      : rest_(text), symbols_(symbols) {}

  std::optional<std::int64_t> whole() {
    const auto value = sum();
    return rest_.find_first_not_of(' ') == std::string_view::npos ? value : std::nullopt;
  }

 private:
  bool take(char wanted) {
    rest_.remove_prefix(std::min(rest_.find_first_not_of(' '), rest_.size()));
    if (!rest_.starts_with(wanted)) return false;
    rest_.remove_prefix(1);
    return true;
  }

  std::optional<std::int64_t> sum() {
    const auto left = operand();
    for (const char sign : {'+', '-', '*', '/'}) {
      if (!take(sign)) continue;
      const auto right = operand();
      if (!left || !right || (sign == '/' && *right == 0)) return std::nullopt;
      return sign == '+'   ? *left + *right
             : sign == '-' ? *left - *right
             : sign == '*' ? *left * *right
                           : *left / *right;
    }
    return left;
  }

  std::optional<std::int64_t> operand() {
    if (take('-')) {
      const auto value = operand();
      return value ? std::optional(-*value) : std::nullopt;
    }
    const auto is_word = [](unsigned char c) { return std::isalnum(c) != 0 || c == '_'; };
    const std::string word(rest_.begin(), std::ranges::find_if_not(rest_, is_word));
    rest_.remove_prefix(word.size());
    if (take('(')) return call(word);
    if (symbols_.contains(word)) return symbols_.at(word);
    if (word.empty() || word.find_first_not_of("0123456789") != std::string::npos) return std::nullopt;
    return std::stoll(word);
  }

  std::optional<std::int64_t> call(const std::string& function) {
    const auto first = sum();
    const auto second = take(',') ? sum() : first;
    if (!take(')') || !first || !second) return std::nullopt;
    if (function.empty() || function == "__to_index") return first;
    if (function == "fmax" || function == "max") return std::max(first, second);
    if (function == "fmin" || function == "min") return std::min(first, second);
    if (function == "ceilDiv" && *second > 0) return (*first + *second - 1) / *second;
    return std::nullopt;
  }

  std::string_view rest_;
  const std::map<std::string, std::int64_t>& symbols_;
};

}  // namespace

NvfuserDump parse_nvfuser_dump(std::string_view text) {
  NvfuserDump dump;
  const std::size_t details = text.find("group details:");
  const std::size_t inputs = text.find("Inputs:");
  if (details == std::string_view::npos || inputs > details) return dump;
  dump.inputs = tensors_in(std::string(text.substr(inputs, text.find("Outputs:", inputs) - inputs)));

  std::istringstream lines(
      std::string(text.substr(details, text.find("} //Segmented_Fusion", details) - details)));
  std::vector<DumpTensor>* list = nullptr;
  std::string expression;
  for (std::string line; std::getline(lines, line);) {
    if (line.starts_with("g{(")) {
      dump.segments.push_back({.scheduler = line.substr(3, line.size() - 4)});
      list = nullptr;
      expression.clear();
    } else if (!dump.segments.empty()) {
      read_segment_line(line, dump.segments.back(), list, expression);
    }
  }
  return dump;
}

std::optional<std::int64_t> evaluate_extent(std::string_view extent,
                                            const std::map<std::string, std::int64_t>& symbols) {
  return ExtentReader(extent, symbols).whole();
}

}  // namespace fusescope
