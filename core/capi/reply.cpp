#include "core/capi/reply.h"

#include <cstdlib>
#include <cstring>

#include "core/capi/fusescope.h"
#include "core/model/error.h"

namespace fusescope {

char* reply_with(const std::function<Json()>& work) noexcept {
  Json reply;
  try {
    reply = {{"result", work()}};
  } catch (const InputError& error) {
    reply = {{"error", error.what()}, {"kind", "input"}};
  } catch (const std::exception& error) {
    reply = {{"error", error.what()}, {"kind", "measure"}};
  }
  return strdup(json_text(reply).c_str());
}

}  // namespace fusescope

void fusescope_free(char* reply) { std::free(reply); }
