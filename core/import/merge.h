#pragma once

#include "core/model/run.h"

namespace fusescope {

// A region that both have keeps the measurements that came first, and gains the ranks. Whatever else would
// clash by name gets `origin` added to it. Throws InputError if a device id stands for other hardware.
void merge_into(Run& run, Run addition, const std::string& origin);

}  // namespace fusescope
