#pragma once

#include <cstdint>
#include <deque>
#include <optional>
#include <string>
#include <vector>

#include "core/model/measurement.h"
#include "core/model/names.h"

// The events of one process, whoever recorded them. core/trace joins them.
namespace fusescope {

enum class ScopeKind : std::uint8_t { kStep, kPhase, kAnnotation, kModule, kFrame, kOp, kApi };
constexpr auto names_of(ScopeKind /*unused*/) {
  return name_list("step", "phase", "annotation", "module", "frame", "op", "api");
}

// Whose code a frame runs.
enum class Code : std::uint8_t { kFramework, kStandard, kLibrary, kOwn };
constexpr auto names_of(Code /*unused*/) { return name_list("framework", "standard", "library", "own"); }

// As torch.profiler writes them. The lists are JSON, and empty without record_shapes.
struct OpArguments {
  std::string shapes;
  std::string strides;
  std::string types;
  std::string values;
  std::string gigabytes;  // Inductor's own estimate
  std::string config;

  auto operator<=>(const OpArguments&) const = default;  // NOLINT(modernize-use-nullptr): a false alarm
};

// What equal scopes share.
struct Label {
  ScopeKind kind = ScopeKind::kOp;
  std::string name;  // Of a frame: its function. Of a module: its path.
  std::string file;  // These four are a frame's.
  std::int64_t line = 0;
  std::string text;
  Code code = Code::kFramework;
  OpArguments arguments;

  auto operator<=>(const Label&) const = default;  // NOLINT(modernize-use-nullptr): a false alarm
};

inline constexpr std::int32_t kNoSequence = -1;

// A stretch of one host thread's time.
struct Scope {
  std::int64_t start_ns = 0;
  std::int64_t end_ns = 0;
  std::int64_t correlation = 0;  // Of an API call or op: the number by which launches name it
  std::uint32_t label = 0;
  std::uint32_t thread = 0;
  std::int32_t sequence = kNoSequence;  // A backward node has that of the op that made it.
};

struct LaunchLabel {
  std::string device;
  Kernel kernel;
};

// A kernel, copy or memset on a device.
struct Launch {
  std::int64_t start_ns = 0;
  std::optional<std::int64_t> duration_ns;
  std::int64_t correlation = 0;
  std::int64_t op_correlation = 0;
  std::uint32_t label = 0;
  std::uint32_t stream = 0;

  [[nodiscard]] std::int64_t end_ns() const { return start_ns + duration_ns.value_or(0); }
};

// Deques, since a vector of millions needs three times their memory while it grows.
struct Trace {
  std::string name;  // Unique in its run
  std::optional<std::int64_t> rank;
  std::vector<Label> labels;
  std::vector<LaunchLabel> launch_labels;
  std::deque<Scope> scopes;
  std::deque<Launch> launches;
};

}  // namespace fusescope
