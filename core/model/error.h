#pragma once

#include <stdexcept>

namespace fusescope {

// Every message names the cause and, where there is one, the remedy.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// Bad usage, or missing or unreadable input. Exit status 2.
class InputError : public Error {
 public:
  using Error::Error;
};

// The user's command failed, or nothing could be measured. Exit status 3.
class MeasureError : public Error {
 public:
  using Error::Error;
};

}  // namespace fusescope
