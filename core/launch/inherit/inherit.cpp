// A preloaded library that hands fusescope's variables on to every program that the script starts, whatever a
// wrapper has done to PYTHONPATH, LD_PRELOAD or the whole environment. It never allocates, since it runs
// after vfork.

#include <alloca.h>
#include <spawn.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdarg>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <span>
#include <string_view>

#include "core/launch/divert/exports.h"
#include "core/launch/divert/path.h"

namespace fusescope::inherit {
namespace {

using divert::after;
using divert::first;
using Words = char* const*;

// A variable that holds a list, to which the value of one of ours is added.
struct List {
  std::string_view start;
  std::string_view ours;
  bool ours_goes_first;
};
// Python runs only the first sitecustomize, and sanitizers and allocators want to be preloaded first.
constexpr std::array kLists{List{"PYTHONPATH=", "FUSESCOPE_SITE=", true},
                            List{"LD_PRELOAD=", "FUSESCOPE_PRELOAD=", false}};

// Copies, since programs that set their title overwrite the environment that they were started with.
std::array<char, 1U << 16U> own_text;
std::array<char*, 33> own_variables;

[[gnu::constructor]] void remember(int /*count*/, char** /*arguments*/, char** environment) {
  char* text = own_text.data();
  char** own = own_variables.data();
  for (; *environment != nullptr && own != &own_variables.back(); ++environment) {
    const std::string_view entry = *environment;
    if (!entry.starts_with("FUSESCOPE_") || text + entry.size() >= own_text.end()) continue;
    *own++ = text;
    text = std::ranges::copy(entry, text).out + 1;
  }
}

std::span<char* const> all_of(Words words) {
  std::size_t count = 0;
  while (words != nullptr && words[count] != nullptr) ++count;
  return {words, count};
}

std::string_view value_in(Words environment, std::string_view start) {
  for (const std::string_view entry : all_of(environment)) {
    if (entry.starts_with(start)) return after(entry, start.size());
  }
  return {};
}

bool is_replaced(std::string_view entry) {
  const std::string_view start = first(entry, entry.find('=') + 1);
  return std::ranges::find(kLists, start, &List::start) != kLists.end() ||
         (!start.empty() && value_in(own_variables.data(), start).data() != nullptr);
}

char* write_list(const List& list, Words environment, char* text) {
  const std::string_view ours = value_in(own_variables.data(), list.ours);
  const std::string_view theirs = value_in(environment, list.start);
  const bool has_ours =
      list.ours_goes_first ? theirs.starts_with(ours) : theirs.find(ours) != std::string_view::npos;
  const std::string_view added = has_ours ? "" : ours;
  for (const std::string_view part :
       {list.start, list.ours_goes_first ? added : theirs,
        std::string_view(added.empty() || theirs.empty() ? "" : ":"), list.ours_goes_first ? theirs : added})
    text = std::ranges::copy(part, text).out;
  *text = 0;
  return text + 1;
}

template <typename Start>
int with_our_variables(Words given, const Start& start) {
  std::size_t text_bytes = 0;
  for (const List& list : kLists)
    text_bytes += list.start.size() + value_in(given, list.start).size() +
                  value_in(own_variables.data(), list.ours).size() + 2;
  char* text = static_cast<char*>(alloca(text_bytes));
  auto** environment = static_cast<char**>(
      alloca((all_of(given).size() + own_variables.size() + kLists.size()) * sizeof(char*)));
  char** end = std::ranges::remove_copy_if(all_of(given), environment, is_replaced).out;
  end = std::ranges::copy(all_of(own_variables.data()), end).out;
  for (const List& list : kLists) text = write_list(list, given, *end++ = text);
  *end = nullptr;
  return start(environment);
}

// system() and popen() start a shell from inside the C library, with the process's own environment.
void restore_own_environment() {
  with_our_variables(environ, [](Words environment) {
    for (const std::string_view entry : all_of(environment)) {
      if (!is_replaced(entry)) continue;
      const std::size_t equals = entry.find('=');
      setenv(divert::Path(first(entry, equals)).c_str(), entry.data() + equals + 1, 1);
    }
    return 0;
  });
}

template <typename Start>
int with_listed_arguments(const char* head, va_list rest, const Start& start) {
  std::size_t count = 1;
  va_list counted;
  va_copy(counted, rest);
  while (va_arg(counted, char*) != nullptr) ++count;
  va_end(counted);
  auto** arguments = static_cast<char**>(alloca((count + 1) * sizeof(char*)));
  arguments[0] = const_cast<char*>(head);
  for (std::size_t index = 1; index <= count; ++index) arguments[index] = va_arg(rest, char*);
  return start(arguments, rest);
}

}  // namespace

extern "C" {

int inheriting_execve(const char* name, Words arguments, Words environment) {
  return with_our_variables(environment,
                            [&](Words own) { return FUSESCOPE_HIDDEN(execve)(name, arguments, own); });
}
FUSESCOPE_REPLACES(execve, inheriting_execve);

int inheriting_execvpe(const char* name, Words arguments, Words environment) {
  return with_our_variables(environment,
                            [&](Words own) { return FUSESCOPE_HIDDEN(execvpe)(name, arguments, own); });
}
FUSESCOPE_REPLACES(execvpe, inheriting_execvpe);

int inheriting_fexecve(int program, Words arguments, Words environment) {
  return with_our_variables(environment,
                            [&](Words own) { return FUSESCOPE_HIDDEN(fexecve)(program, arguments, own); });
}
FUSESCOPE_REPLACES(fexecve, inheriting_fexecve);

int inheriting_execv(const char* name, Words arguments) {
  return inheriting_execve(name, arguments, environ);
}
FUSESCOPE_REPLACES(execv, inheriting_execv);

int inheriting_execvp(const char* name, Words arguments) {
  return inheriting_execvpe(name, arguments, environ);
}
FUSESCOPE_REPLACES(execvp, inheriting_execvp);

#define FUSESCOPE_LISTED_EXEC(symbol, start, environment)                                                \
  int inheriting_##symbol(const char* name, const char* head, ...) {                                     \
    va_list list;                                                                                        \
    va_start(list, head);                                                                                \
    const int result = with_listed_arguments(head, list, [&](Words all, [[maybe_unused]] va_list rest) { \
      return start(name, all, environment);                                                              \
    });                                                                                                  \
    va_end(list);                                                                                        \
    return result;                                                                                       \
  }                                                                                                      \
  FUSESCOPE_REPLACES(symbol, inheriting_##symbol)
FUSESCOPE_LISTED_EXEC(execl, inheriting_execve, environ);
FUSESCOPE_LISTED_EXEC(execlp, inheriting_execvpe, environ);
FUSESCOPE_LISTED_EXEC(execle, inheriting_execve, va_arg(rest, Words));

#define FUSESCOPE_SPAWN(symbol)                                                                      \
  int inheriting_##symbol(pid_t* child, const char* name, const posix_spawn_file_actions_t* actions, \
                          const posix_spawnattr_t* attributes, Words arguments, Words environment) { \
    return with_our_variables(environment, [&](Words own) {                                          \
      return FUSESCOPE_HIDDEN(symbol)(child, name, actions, attributes, arguments, own);             \
    });                                                                                              \
  }                                                                                                  \
  FUSESCOPE_REPLACES(symbol, inheriting_##symbol)
FUSESCOPE_SPAWN(posix_spawn);
FUSESCOPE_SPAWN(posix_spawnp);

int inheriting_system(const char* command) {
  restore_own_environment();
  return FUSESCOPE_HIDDEN(system)(command);
}
FUSESCOPE_REPLACES(system, inheriting_system);

FILE* inheriting_popen(const char* command, const char* mode) {
  restore_own_environment();
  return FUSESCOPE_HIDDEN(popen)(command, mode);
}
FUSESCOPE_REPLACES(popen, inheriting_popen);
}

}  // namespace fusescope::inherit
