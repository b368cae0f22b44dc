#pragma once

#include <string>
#include <string_view>

// Makes texts fit to be passed on. What is taken out becomes "...", and a second pass changes nothing.
namespace fusescope {

// A line of Python, without its comment and its strings. Keys, devices and the like stay.
[[nodiscard]] std::string shareable_source(std::string_view line);

// A command as a shell would take it, without credentials, inline programs and sentences.
[[nodiscard]] std::string shareable_command(std::string_view command);

// An error or other prose, without credentials, quoted sentences, and the strings in a traceback's lines.
[[nodiscard]] std::string shareable_message(std::string_view message);

}  // namespace fusescope
