#include "core/ops/peaks.h"

#include <array>

#include "core/model/strings.h"

namespace fusescope {
namespace {

// In TFLOP/s, where 0 stands for a dtype without tensor cores.
struct DataSheet {
  std::string_view name;
  double float16;
  double bfloat16;
  double float8;
  double tf32;
  double float32;
  double gb_per_s;
};

// Names that hold others come first.
constexpr std::array kDataSheets{DataSheet{"H100 80GB HBM3", 989.4, 989.4, 1978.9, 494.7, 66.9, 3352},
                                 DataSheet{"H100 PCIe", 756, 756, 1513, 378, 51.2, 2039},
                                 DataSheet{"H200 NVL", 835.5, 835.5, 1670.5, 417.5, 60, 4800},
                                 DataSheet{"NVIDIA H200", 989.4, 989.4, 1978.9, 494.7, 66.9, 4800},
                                 DataSheet{"A100-SXM4-80GB", 312, 312, 0, 156, 19.5, 2039},
                                 DataSheet{"A100 80GB PCIe", 312, 312, 0, 156, 19.5, 1935},
                                 DataSheet{"A100-SXM4-40GB", 312, 312, 0, 156, 19.5, 1555},
                                 DataSheet{"A100-PCIE-40GB", 312, 312, 0, 156, 19.5, 1555},
                                 DataSheet{"V100-SXM2", 125, 0, 0, 0, 15.7, 900},
                                 DataSheet{"Tesla T4", 65, 0, 0, 0, 8.1, 320}};

}  // namespace

std::optional<Peaks> nominal_peaks(std::string_view device_name) {
  if (contains(device_name, "MIG")) return std::nullopt;  // A slice has part of the device.
  for (const DataSheet& sheet : kDataSheets) {
    if (!contains(device_name, sheet.name)) continue;
    Peaks peaks{"nominal",
                {{"float16", sheet.float16},
                 {"bfloat16", sheet.bfloat16},
                 {"float8_e4m3fn", sheet.float8},
                 {"float8_e5m2", sheet.float8},
                 {"tf32", sheet.tf32},
                 {"float32", sheet.float32}},
                sheet.gb_per_s};
    std::erase_if(peaks.tflop_per_s, [](const auto& entry) { return entry.second == 0; });
    return peaks;
  }
  return std::nullopt;
}

bool uses_tf32(std::string_view kernel) {
  return contains_any(lower_case(kernel), {"tf32", "tensorop", "s1688", "nvjet", "fmha", "sdpa"});
}

}  // namespace fusescope
