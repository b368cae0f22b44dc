#pragma once

#include <span>

#include "core/launch/watched_script.h"
#include "core/model/error.h"
#include "core/regions/cut/sizes.h"
#include "core/regions/record/options.h"

namespace fusescope {

// What earlier starts of a capture have run into, and the next one avoids.
struct CaptureSetbacks {
  std::vector<std::string> faulting;  // Digests of nvFuser definitions that have spoilt the CUDA context
  bool has_thunder_failed = false;
  std::vector<Problem> problems;
};

// The capture has added to its setbacks, and has to start again.
class CaptureSetback : public MeasureError {
 public:
  using MeasureError::MeasureError;
};

// The start of the script in which its regions are found.
class Capture : public WatchedScript {
 public:
  Capture(const RecordOptions& options, const Workspace& workspace, const RecordObserver& observer,
          CaptureSetbacks& setbacks);

  [[nodiscard]] const std::vector<Region>& regions() const { return regions_; }
  // Those worth compiling now. Until calls are final, a later round's may be just other sizes of the first's.
  [[nodiscard]] std::span<const Region> likely_regions() const;
  [[nodiscard]] bool are_calls_final() const { return are_calls_final_; }
  // Makes the calls so far final, and puts the regions among the news.
  void publish_regions();

 protected:
  bool take_own(const std::string& event, const Json& message, const Sender& sender) override;
  void on_end() override;

 private:
  struct Found {
    CapturedCalls calls;
    std::set<std::string> regions;
  };

  [[noreturn]] void start_again(Problem problem);

  CaptureSetbacks& setbacks_;
  std::map<const Sender*, Found> found_;
  std::vector<Region> regions_;
  std::optional<std::size_t> first_round_regions_;
  bool are_calls_final_ = false;
  bool may_start_again_;
  bool may_do_without_thunder_;
  bool has_thunder_failed_ = false;
};

}  // namespace fusescope
