#pragma once

#include <deque>
#include <map>

#include "core/import/readers.h"
#include "core/import/trace_event.h"
#include "core/ops/op_bytes.h"
#include "core/trace/scope_tree.h"

namespace fusescope {

// Reads the events of torch.profiler and of NVFUSER_TRACE, in any order. It keeps some tens of bytes for each
// op and launch, since a kernel can be joined to its op only at the end.
class ChromeTrace {
 public:
  void add(const TraceEvent& event);
  void finish(Imported& file, std::optional<std::int64_t> rank);

 private:
  struct OpEvent {
    std::int64_t external_id = 0;
    std::int64_t start_ns = 0;
    std::int64_t end_ns = 0;
    std::uint32_t thread = 0;
    std::uint32_t op = 0;
  };
  struct ApiCall {
    std::int64_t correlation = 0;
    std::int64_t external_id = 0;
    std::int64_t start_ns = 0;
    std::uint32_t thread = 0;
  };
  struct Launch {
    std::int64_t correlation = 0;
    std::int64_t external_id = 0;
    std::int64_t start_ns = 0;
    std::optional<std::int64_t> duration_ns;
    std::uint32_t kernel = 0;
    const OpEvent* op = nullptr;
  };
  // Kind, device, name, grid, block, registers, shared bytes and the bytes of a copy
  using KernelKey = std::array<std::string, 8>;

  void add_launch(const TraceEvent& event, const char* kind);
  void add_op(const TraceEvent& event);
  [[nodiscard]] std::uint32_t thread_of(const TraceEvent& event);
  void find_ops();
  void add_kernel_profiles(Imported& file, std::optional<std::int64_t> rank);

  std::map<TracedOp, std::uint32_t> op_numbers_;
  std::map<KernelKey, std::uint32_t> kernel_numbers_;
  std::map<std::string, std::uint32_t> thread_numbers_;
  std::deque<OpEvent> ops_;
  std::deque<ApiCall> calls_;
  std::deque<Launch> launches_;
  std::vector<double> steps_ns_;
  ScopeTree scopes_;
  bool is_nvfusers_ = false;
  std::int64_t events_ = 0;
};

}  // namespace fusescope
