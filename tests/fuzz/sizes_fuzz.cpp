// The two small grammars: lists of sizes, and nvFuser's extents.
#include "core/model/error.h"
#include "core/regions/segments/dump_expression.h"
#include "core/regions/sweep/size_list.h"

extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  static_cast<void>(fusescope::evaluate_extent({data, size}, {{"i0", 7}}));
  try {
    static_cast<void>(fusescope::parse_sizes({data, size}));
  } catch (const fusescope::InputError&) {
    return 0;
  }
  return 0;
}
