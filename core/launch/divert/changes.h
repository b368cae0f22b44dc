#pragma once

#include <sys/socket.h>

#include "core/launch/divert/resolve.h"

// The system calls that change files, made in the scratch tree. Each returns what the kernel would.
namespace fusescope::divert {

struct Name {
  long folder;
  const char* path;
};

// Readies a file for an open with these flags, and gives the path and flags for that.
long prepare_open(Name name, long& flags, Path& path);
long open_file(Name name, long flags, long mode);

// `make` makes a folder, a node or a link at the path that it gets. `details` are its other arguments.
using Maker = long (*)(const Path& path, const Arguments& details);
long make_entry(Name name, Maker make, const Arguments& details);

long remove_entry(Name name, long flags);
long rename_entry(Name from, Name to, long flags);
long link_entry(Name from, Name to, long flags);
long truncate_file(const char* path, long bytes);

// Gives the path at which the attributes of a file may be changed.
long prepare_attributes(Name name, Follow follow, Path& path);

long bind_socket(long socket, const sockaddr* address, long size);

}  // namespace fusescope::divert
