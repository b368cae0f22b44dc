#include "core/cuda/quirks.h"

#include <algorithm>

#include "core/model/error.h"
#include "core/model/strings.h"

namespace fusescope::cuda {

std::array<const char*, 2> dram_metrics(std::span<const char* const> counters) {
  const auto has = [&](std::string_view name) { return std::ranges::count(counters, name) > 0; };
  if (has("dram__bytes_read") && has("dram__bytes_write"))
    return {"dram__bytes_read.sum", "dram__bytes_write.sum"};
  if (has("dram__bytes_op_read") && has("dram__bytes_op_write"))
    return {"dram__bytes_op_read.sum", "dram__bytes_op_write.sum"};
  throw MeasureError("CUPTI lists no counters of DRAM bytes for this GPU");
}

bool is_cuptis_own_clock(std::chrono::nanoseconds timestamp, const SystemClocks& clocks) {
  using namespace std::chrono_literals;
  if (contains(lower_case(clocks.kernel_release), "microsoft"))
    return std::chrono::abs(clocks.monotonic_raw - timestamp) < 1s;
  return std::chrono::abs(clocks.time_of_day - timestamp) < 24h;
}

}  // namespace fusescope::cuda
