#pragma once

#include "core/regions/compare/bandwidth.h"
#include "core/views/table_builder.h"

namespace fusescope {

// For rows that have a member `bandwidth`.
template <typename Row>
void add_bandwidth_columns(TableBuilder<Row>& table) {
  table.primary("bytes", "Bytes", Unit::kBytes,
                "Modelled: the distinct bytes read plus the distinct bytes written.",
                [](const Row& row) { return row.bandwidth.bytes; });
  table.detail("low_bytes", "Bytes, least", Unit::kBytes,
               "The fewest bytes that can have moved. It is below Bytes for gathers and scatters.",
               [](const Row& row) { return row.bandwidth.low_bytes; });
  table.primary("gb_per_s", "GB/s", Unit::kGbPerS, "Modelled bytes over device time. GB is 10^9 bytes.",
                [](const Row& row) { return row.bandwidth.gb_per_s; });
  table.primary("peak_percent", "% peak", Unit::kPercent,
                "GB/s against the GPU's nominal peak, or against a large copy on the CPU. Never clamped.",
                [](const Row& row) { return row.bandwidth.peak_percent; });
  table.primary("copy_percent", "% copy", Unit::kPercent,
                "GB/s against a cold copy of as many bytes, measured in this run.",
                [](const Row& row) { return row.bandwidth.copy_percent; });
}

// Both are for rows that have a member `kernel`.
template <typename T>
auto of_kernel(T Kernel::*member) {
  return [member](const auto& row) { return row.kernel->*member; };
}

template <typename Row>
void add_launch_columns(TableBuilder<Row>& table) {
  table.primary("registers", "Registers", Unit::kCount, "Registers per thread.",
                of_kernel(&Kernel::registers));
  table.detail("spills", "Spills", Unit::kCount,
               "32-bit words of local memory per thread: spilled registers and stack arrays.",
               of_kernel(&Kernel::spills));
  table.detail("shared_bytes", "Shared", Unit::kBytes, "Static plus dynamic shared memory per block.",
               of_kernel(&Kernel::shared_bytes));
  table.detail("grid", "Grid", "Blocks in x, y and z.", of_kernel(&Kernel::grid));
  table.detail("block", "Block", "Threads per block in x, y and z.", of_kernel(&Kernel::block));
}

}  // namespace fusescope
