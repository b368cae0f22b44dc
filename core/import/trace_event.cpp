#include "core/import/trace_event.h"

#include <rapidjson/reader.h>

#include <algorithm>
#include <charconv>

#include "core/model/error.h"
#include "core/model/strings.h"

namespace fusescope {
namespace {

using Field = TraceEvent::Field;
using Key = std::pair<std::string_view, Field>;

constexpr std::array kEventKeys{Key{"ph", Field::kPhase},     Key{"cat", Field::kCategory},
                                Key{"name", Field::kName},    Key{"ts", Field::kStart},
                                Key{"dur", Field::kDuration}, Key{"pid", Field::kProcess},
                                Key{"tid", Field::kThread}};
constexpr std::array kArgumentKeys{Key{"External id", Field::kExternalId},
                                   Key{"external id", Field::kExternalId},
                                   Key{"correlation", Field::kCorrelation},
                                   Key{"device", Field::kDevice},
                                   Key{"bytes", Field::kBytes},
                                   Key{"registers per thread", Field::kRegisters},
                                   Key{"shared memory", Field::kSharedBytes},
                                   Key{"grid", Field::kGrid},
                                   Key{"block", Field::kBlock},
                                   Key{"Input Dims", Field::kShapes},
                                   Key{"Input dims", Field::kShapes},
                                   Key{"Input Strides", Field::kStrides},
                                   Key{"Input type", Field::kTypes},
                                   Key{"kernel_num_gb", Field::kGigabytes},
                                   Key{"kernel_kwargs", Field::kKernelArguments},
                                   Key{"num_warps", Field::kWarps},
                                   Key{"Concrete Inputs", Field::kValues},
                                   Key{"Sequence number", Field::kSequence},
                                   Key{"stream", Field::kStream}};

// The names of its methods are RapidJSON's.
class FieldPicker : public rapidjson::BaseReaderHandler<rapidjson::UTF8<>, FieldPicker> {
 public:
  FieldPicker(const rapidjson::StringStream& stream, std::array<std::string, Field::kFieldCount>& fields)
      : stream_(stream), fields_(fields) {}

  bool Key(const char* text, rapidjson::SizeType length, bool /*copy*/) {
    const std::string_view key(text, length);
    wanted_ = nullptr;
    if (depth_ == 1) in_arguments_ = key == "args";
    if (depth_ == 1) pick(kEventKeys, key);
    if (depth_ == 2 && in_arguments_) pick(kArgumentKeys, key);
    wanted_depth_ = depth_;
    return true;
  }

  // Numbers come here too.
  bool String(const char* text, rapidjson::SizeType length, bool /*copy*/) {
    if (wanted_ != nullptr && depth_ == wanted_depth_) wanted_->assign(text, length);
    return true;
  }

  bool StartObject() { return ++depth_ <= kDeepestJsonNesting; }
  bool EndObject(rapidjson::SizeType /*members*/) { return --depth_ >= 0; }

  bool StartArray() {
    if (depth_ == wanted_depth_) list_start_ = stream_.src_ - 1;
    return StartObject();
  }

  bool EndArray(rapidjson::SizeType /*items*/) {
    if (--depth_ == wanted_depth_ && wanted_ != nullptr && list_start_ != nullptr)
      wanted_->assign(list_start_, stream_.src_);
    return true;
  }

 private:
  template <typename Keys>
  void pick(const Keys& keys, std::string_view key) {
    for (const auto& [name, field] : keys) {
      if (name == key) wanted_ = &fields_[field];
    }
  }

  const rapidjson::StringStream& stream_;
  std::array<std::string, Field::kFieldCount>& fields_;
  std::string* wanted_ = nullptr;
  const char* list_start_ = nullptr;
  int depth_ = 0;
  int wanted_depth_ = 0;
  bool in_arguments_ = false;
};

std::optional<std::int64_t> integer_in(std::string_view text) {
  std::int64_t value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  return error == std::errc{} && end == text.data() + text.size() ? std::optional(value) : std::nullopt;
}

}  // namespace

std::optional<std::size_t> TraceEvent::parse(std::string_view text) {
  constexpr unsigned kFlags = rapidjson::kParseStopWhenDoneFlag | rapidjson::kParseNumbersAsStringsFlag |
                              rapidjson::kParseNanAndInfFlag;
  thread_local rapidjson::Reader reader;
  for (std::string& field : fields_) field.clear();
  rapidjson::StringStream stream(text.data());
  FieldPicker picker(stream, fields_);
  const rapidjson::ParseResult result = reader.Parse<kFlags>(stream, picker);
  if (result.Code() == rapidjson::kParseErrorTermination)
    throw InputError("its JSON is nested more than 100 deep");
  return result.IsError() ? std::nullopt : std::optional(stream.Tell());
}

std::optional<std::int64_t> TraceEvent::integer(Field field) const {
  if (const auto plain = integer_in(fields_[field])) return plain;
  // Tools that rewrite a trace through doubles leave 7.0 or 7e0.
  const auto number = parse_number(fields_[field]);
  return number && *number == std::trunc(*number) ? as_integer(number) : std::nullopt;
}

std::optional<std::int64_t> TraceEvent::nanoseconds(Field field) const {
  constexpr std::int64_t kMostMicroseconds = 4'000'000'000'000'000;
  const std::string_view text = fields_[field];
  const std::size_t point = std::min(text.find('.'), text.size());
  const auto whole = integer_in(text.substr(0, point));
  if (text.find_first_of("eE-") != std::string_view::npos || !whole) {
    const auto number = parse_number(text);
    return number && std::abs(*number) < kMostMicroseconds
               ? std::optional<std::int64_t>(std::llround(*number * 1000))
               : std::nullopt;
  }
  if (*whole >= kMostMicroseconds) return std::nullopt;
  return *whole * 1000 + std::llround(1000 * parse_number(text.substr(point)).value_or(0));
}

}  // namespace fusescope
