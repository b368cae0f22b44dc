#pragma once

#include "core/regions/segments/dump_expression.h"

// Reads the segments out of what nvFuser prints for a fusion that it has cut, a line at a time. The text may
// be of any version, cut short, or mixed with other output.
namespace fusescope {

struct DumpSegment {
  std::string id;
  std::string scheduler;
  std::vector<DumpTensor> inputs;
  std::vector<DumpTensor> outputs;
  std::vector<DumpExpression> expressions;
  std::string text;
  bool closed = false;
};

// Segments are given by position.
struct DumpEdge {
  std::size_t from = 0;
  std::size_t to = 0;
  DumpTensor value;
};

struct NvfuserDump {
  std::vector<DumpTensor> inputs;
  std::vector<DumpSegment> segments;  // Producers first
  std::vector<DumpTensor> outputs;
  std::vector<DumpEdge> edges;    // Each once. Rebuilt from the segments where none are printed.
  std::size_t listed_groups = 0;  // More than there are segments, if the text ends early
};

class DumpReader {
 public:
  void read_line(std::string_view line);
  // Those that have a segment.
  [[nodiscard]] std::vector<NvfuserDump> finish();

 private:
  enum class Place : std::uint8_t { kOutside, kLists, kDetails, kSegment };

  void begin_dump(Place place);
  void end_dump();
  void begin_segment(std::string_view scheduler);
  void end_expression();
  void read_fusion_line(std::string_view line);
  void read_list_line(std::string_view line);
  void read_segment_line(std::string_view line);

  std::vector<NvfuserDump> dumps_;
  NvfuserDump dump_;
  NvfuserDump fusion_;  // The inputs and outputs that were printed last
  Place place_ = Place::kOutside;
  std::vector<DumpTensor>* list_ = nullptr;
  std::map<std::string, std::size_t, std::less<>> positions_;  // By the group's list of expression numbers
  std::string pending_;                                        // An edge or expression that goes on
};

// The first dump. It has no segments for a fusion that was not cut.
[[nodiscard]] NvfuserDump parse_nvfuser_dump(std::string_view text);

}  // namespace fusescope
