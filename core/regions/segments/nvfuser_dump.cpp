#include "core/regions/segments/nvfuser_dump.h"

#include <algorithm>
#include <set>
#include <tuple>
#include <utility>

#include "core/model/strings.h"

namespace fusescope {
namespace {

constexpr std::size_t kNone = std::string_view::npos;

// Old dumps put the dtype after the tensor.
void add_listed(std::string_view line, std::vector<DumpTensor>& list) {
  for (DumpTensor& tensor : tensors_in(line)) {
    if (tensor.dtype.empty() && !line.ends_with(']')) tensor.dtype = split_words(line).back();
    list.push_back(std::move(tensor));
  }
}

bool starts_with_value(std::string_view line) {
  return line.size() > 1 && contains("Tidfbc", line.substr(0, 1)) && is_digit(line[1]);
}

// Takes the next "{...}" off `text`.
std::string_view take_braces(std::string_view& text) {
  const std::size_t open = std::min(text.find('{'), text.size());
  const std::size_t end = std::min(text.find('}', open), text.size());
  const std::string_view inside = text.substr(open, end - open);
  text.remove_prefix(end);
  return inside;
}

// The oldest dumps list neither inputs nor outputs.
void infer_lists(DumpSegment& segment) {
  std::set<std::string> known;
  for (const DumpExpression& expression : segment.expressions) {
    for (const DumpTensor& result : expression.results) known.insert(result.name);
  }
  for (const DumpExpression& expression : segment.expressions) {
    for (const DumpTensor& operand : expression.operands) {
      if (known.insert(operand.name).second) segment.inputs.push_back(operand);
    }
  }
}

// Axis ids differ between the two ends of an edge, so tensors are matched by number.
void rebuild_edges(NvfuserDump& dump) {
  std::map<std::string, std::size_t> producers;
  for (std::size_t index = 0; index < dump.segments.size(); ++index) {
    const DumpSegment& segment = dump.segments[index];
    for (const DumpTensor& output : segment.outputs) producers.emplace(output.name, index);
    if (!segment.outputs.empty()) continue;
    for (const DumpExpression& expression : segment.expressions) {
      for (const DumpTensor& result : expression.results) producers.emplace(result.name, index);
    }
  }
  for (std::size_t index = 0; index < dump.segments.size(); ++index) {
    for (const DumpTensor& input : dump.segments[index].inputs) {
      const auto producer = producers.find(input.name);
      if (producer != producers.end() && producer->second != index)
        dump.edges.push_back({producer->second, index, input});
    }
  }
}

}  // namespace

void DumpReader::read_line(std::string_view line) {
  line = trimmed(line);
  const std::size_t group = line.find("g{(");
  if (contains(line, "//Segmented_Fusion") || contains(line, "Re-written complete fusion:") ||
      contains(line, "Segment the fusion")) {
    end_dump();
  } else if (contains(line, "Segmented_Fusion{") || (line == "groups:" && place_ != Place::kLists)) {
    begin_dump(Place::kLists);
  } else if (line.ends_with("group details:")) {
    if (place_ != Place::kLists) begin_dump(Place::kDetails);
    place_ = Place::kDetails;
  } else if (group != kNone && (group == 0 || !is_word_character(line[group - 1]))) {
    begin_segment(line.substr(group + 3, line.find(')', group) - group - 3));
  } else if (line == "g{" && place_ != Place::kOutside) {
    begin_segment("");
  } else if (place_ == Place::kOutside) {
    read_fusion_line(line);
  } else if (place_ == Place::kLists) {
    read_list_line(line);
  } else if (place_ == Place::kSegment) {
    read_segment_line(line);
  }
}

std::vector<NvfuserDump> DumpReader::finish() {
  end_dump();
  return std::move(dumps_);
}

void DumpReader::begin_dump(Place place) {
  end_dump();
  dump_ = std::exchange(fusion_, {});
  place_ = place;
}

void DumpReader::end_dump() {
  end_expression();
  std::set<std::string> ids;
  for (DumpSegment& segment : dump_.segments) {
    while (!ids.insert(segment.id).second) segment.id += '\'';
    if (segment.inputs.empty() && segment.outputs.empty()) infer_lists(segment);
  }
  if (dump_.edges.empty()) rebuild_edges(dump_);
  std::set<std::tuple<std::size_t, std::size_t, std::string>> seen;
  std::erase_if(dump_.edges, [&](const DumpEdge& edge) {
    return std::max(edge.from, edge.to) >= dump_.segments.size() ||
           !seen.emplace(edge.from, edge.to, edge.value.name).second;
  });
  if (!dump_.segments.empty()) dumps_.push_back(std::move(dump_));
  dump_ = {};
  positions_.clear();
  place_ = Place::kOutside;
  list_ = nullptr;
}

void DumpReader::begin_segment(std::string_view scheduler) {
  if (place_ == Place::kOutside) begin_dump(Place::kDetails);
  end_expression();
  dump_.segments.push_back(
      {.id = std::to_string(dump_.segments.size()), .scheduler = std::string(scheduler)});
  place_ = Place::kSegment;
  list_ = nullptr;
}

void DumpReader::end_expression() {
  if (place_ == Place::kSegment && contains(pending_, " = "))
    dump_.segments.back().expressions.push_back(expression_of(pending_));
  pending_.clear();
}

void DumpReader::read_fusion_line(std::string_view line) {
  if (line == "Inputs:" || line == "Outputs:") {
    (list_ = line == "Inputs:" ? &fusion_.inputs : &fusion_.outputs)->clear();
  } else if (line.starts_with('%')) {
    list_ = nullptr;
  } else if (list_ != nullptr && starts_with_value(line)) {
    add_listed(line, *list_);
  }
}

// Edges name groups by their expression numbers, and the groups are listed in the order of their details.
void DumpReader::read_list_line(std::string_view line) {
  if (line.starts_with("e{")) {
    pending_ = line.substr(2);
  } else if (!pending_.empty()) {
    pending_ += line;
  } else if (const std::size_t open = line.find('{');
             open != kNone && open + 1 < line.size() && is_digit(line[open + 1])) {
    positions_.emplace(take_braces(line), dump_.listed_groups++);
  }
  if (!pending_.ends_with(") }")) return;
  std::string_view edge = pending_;
  const auto from = positions_.find(take_braces(edge));
  const auto to = positions_.find(take_braces(edge));
  if (from != positions_.end() && to != positions_.end() && contains(edge, "(")) {
    edge = edge.substr(edge.find('(') + 1);
    const std::vector<DumpTensor> tensors = tensors_in(edge);
    dump_.edges.push_back({from->second, to->second,
                           tensors.empty() ? DumpTensor{std::string(edge.substr(0, edge.find(')'))), "scalar"}
                                           : tensors.front()});
  }
  pending_.clear();
}

void DumpReader::read_segment_line(std::string_view line) {
  DumpSegment& segment = dump_.segments.back();
  const bool is_number = line.size() > 2 && line.starts_with('(') && line.ends_with(')') &&
                         parse_number(line.substr(1, line.size() - 2));
  const bool is_open = std::ranges::count(pending_, '(') > std::ranges::count(pending_, ')');
  if (line.starts_with("group id: ")) {
    segment.id = split_words(line).back();
  } else if (line == "inputs:" || line == "outputs:") {
    list_ = line == "inputs:" ? &segment.inputs : &segment.outputs;
  } else if (line == "}") {
    end_expression();
    segment.closed = true;
    place_ = Place::kDetails;
  } else if (is_number) {
    end_expression();
  } else if (list_ != nullptr && !line.empty() && !line.ends_with(']') && !contains(line, " = ") &&
             !line.ends_with("),")) {
    add_listed(line, *list_);  // Each entry ends in its dtype.
  } else if (!line.empty()) {
    list_ = nullptr;
    if (!is_open && line.starts_with(", ")) line.remove_prefix(2);
    if (!is_open && starts_with_value(line) && contains(pending_, " = ")) end_expression();
    segment.text.append(pending_.empty() ? "" : "   ").append(line) += '\n';
    pending_.append(" ").append(line);
  } else if (list_ == &segment.outputs && !segment.outputs.empty()) {
    list_ = nullptr;
  }
}

NvfuserDump parse_nvfuser_dump(std::string_view text) {
  DumpReader reader;
  for (const std::string_view line : split(text, '\n')) reader.read_line(line);
  std::vector<NvfuserDump> dumps = reader.finish();
  return dumps.empty() ? NvfuserDump{} : std::move(dumps.front());
}

}  // namespace fusescope
