#pragma once

#include <boost/algorithm/hex.hpp>

#include "core/cuda/activity.h"
#include "core/model/json.h"

// The form in which real CUPTI records are kept in tests/data.
namespace fusescope::cuda {

inline void to_json(Json& json, const RawRecord& record) {
  json = {boost::algorithm::hex(std::string(record.bytes.begin(), record.bytes.end())), record.name};
}

inline void from_json(const Json& json, RawRecord& record) {
  boost::algorithm::unhex(json.at(0).get<std::string>(), std::back_inserter(record.bytes));
  record.name = json.at(1);
}

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Span, id, end_ns)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Trace, records, spans, dropped_records, local_bytes)

}  // namespace fusescope::cuda
