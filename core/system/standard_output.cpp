#include "core/system/standard_output.h"

#include <fcntl.h>
#include <unistd.h>

#include <iostream>
#include <system_error>

#include "core/model/error.h"
#include "core/system/output_file.h"

namespace fusescope {

StandardOutput::StandardOutput() : usual_(std::cout.rdbuf(this)) {
  // The next file to be opened would take the number of a closed stream, and get what is printed.
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (fcntl(stream, F_GETFD) < 0) open("/dev/null", stream == STDERR_FILENO ? O_WRONLY : O_RDONLY);
  }
}

StandardOutput::~StandardOutput() { std::cout.rdbuf(usual_); }

void StandardOutput::check() const {
  if (error_ == 0) return;
  throw InputError("Cannot write to standard output: " + std::generic_category().message(error_) +
                   ". What was printed is incomplete, so send it somewhere else.");
}

std::streamsize StandardOutput::xsputn(const char* text, std::streamsize count) {
  if (error_ == 0) error_ = write_fully(STDOUT_FILENO, {text, static_cast<std::size_t>(count)});
  return count;
}

StandardOutput::int_type StandardOutput::overflow(int_type letter) {
  const char text = traits_type::to_char_type(letter);
  if (letter != traits_type::eof()) xsputn(&text, 1);
  return traits_type::not_eof(letter);
}

}  // namespace fusescope
