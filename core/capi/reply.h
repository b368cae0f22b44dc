#pragma once

#include <functional>

#include "core/model/json.h"

namespace fusescope {

// Wraps the result of `work`, or its exception, as a reply that the caller frees.
[[nodiscard]] char* reply_with(const std::function<Json()>& work) noexcept;

}  // namespace fusescope
