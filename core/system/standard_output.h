#pragma once

#include <streambuf>

namespace fusescope {

// Stands behind std::cout while it lives, and remembers a failed write. The command can then finish its
// work, such as saving a run, and still fail at its end.
class StandardOutput : std::streambuf {
 public:
  StandardOutput();
  ~StandardOutput() override;
  StandardOutput(const StandardOutput&) = delete;
  StandardOutput& operator=(const StandardOutput&) = delete;

  // Throws InputError if anything that was printed is lost.
  void check() const;

 private:
  std::streamsize xsputn(const char* text, std::streamsize count) override;
  int_type overflow(int_type letter) override;

  std::streambuf* usual_;
  int error_ = 0;
};

}  // namespace fusescope
