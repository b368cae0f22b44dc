#pragma once

#include "core/launch/divert/resolve.h"

// Gives a place an entry in the scratch tree, on which the kernel can then make a change. All of these need
// the lock, return 0 or -errno, and change nothing that the script can see.
namespace fusescope::divert {

// For the folder of a place that is to be made, removed or renamed, if the user may write to it.
long prepare_folder_of(const Place& place);

// A file gets only a stand-in, so its data stays where it is.
long prepare_entry(Place& place);

// A file gets a copy, which is empty without `keeps_data`.
long make_own(Place& place, bool keeps_data = true);

// Lets the kernel remove or replace an own folder, if it is empty to the script.
long prepare_removal_of_folder(const Place& place);

// Returns 0 or -errno.
long copy_bytes(long from, long to, long offset, long count);

}  // namespace fusescope::divert
