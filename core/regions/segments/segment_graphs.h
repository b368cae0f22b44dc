#pragma once

#include "core/ops/traffic.h"
#include "core/regions/cut/definition.h"
#include "core/regions/segments/nvfuser_dump.h"

// Each provider's own partition of a region. The caller names the graphs.
namespace fusescope {

// The layouts of the tensors that the region's nvFuser definition takes.
[[nodiscard]] std::vector<TensorLayout> nvfuser_arguments(const RegionDefinition& definition);

// All that a dump alone can tell.
[[nodiscard]] SegmentGraph graph_of_dump(const NvfuserDump& dump,
                                         const std::vector<TensorLayout>& arguments = {});

// `code` is all the generated kernels, one after another. `dump` has no segments if the fusion was not cut.
[[nodiscard]] SegmentGraph nvfuser_graph(const Region& region, const NvfuserDump& dump,
                                         std::string_view code);

// A kernel or a library call of Inductor's.
struct InductorStep {
  std::string segment;
  std::string name;
  std::optional<std::string> code;
  std::vector<std::size_t> ops;  // Positions in the ATen program
  std::vector<Access> accesses;
  std::map<std::string, std::string> wholes;  // The buffer that a written one is a part or view of
};

[[nodiscard]] SegmentGraph inductor_graph(const Region& region, const std::vector<InductorStep>& steps,
                                          const std::vector<std::string>& outputs);

// Gives each kernel that an ATen call launched the segment that made the call, where the order of launches
// leaves no doubt.
void join_library_calls(const SegmentGraph& graph, std::vector<Kernel>& kernels);

}  // namespace fusescope
