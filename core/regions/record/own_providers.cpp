#include "core/regions/record/own_providers.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <sstream>

#include "core/model/error.h"
#include "core/model/strings.h"
#include "core/ops/op_traits.h"
#include "core/regions/cut/definition.h"
#include "core/regions/cut/identity.h"

namespace fusescope {
namespace {

OwnProvider parse_own_provider(const std::string& text) {
  const std::size_t equals = text.find('=');
  const std::size_t colon = text.rfind(':');
  if (equals == std::string::npos || colon == std::string::npos || colon <= equals + 1 ||
      colon + 1 == text.size()) {
    throw InputError(
        fmt::format("--provider takes NAME=FILE.py:FUNCTION, as in mine=kernel.py:region, not '{}'.", text));
  }
  OwnProvider own{text.substr(0, equals),
                  std::filesystem::absolute(text.substr(equals + 1, colon - equals - 1)).lexically_normal(),
                  text.substr(colon + 1)};
  const auto is_allowed = [](char c) { return is_word_character(c) || c == '-'; };
  if (own.name.empty() || !std::ranges::all_of(own.name, is_allowed))
    throw InputError(fmt::format("Name a provider with letters, digits, - and _, not '{}'.", own.name));
  // The regions view has a key NAME_us for each provider.
  if (find_provider(own.name) != nullptr ||
      is_one_of(own.name, {"gap", "recoverable", "headroom", "in_model"}))
    throw InputError(fmt::format("fusescope uses the name '{}' itself. Choose another.", own.name));
  std::error_code ignored;
  if (!std::filesystem::is_regular_file(own.file, ignored) || access(own.file.c_str(), R_OK) != 0)
    throw InputError(fmt::format("{} is missing or unreadable. Check its path.", own.file.string()));
  return own;
}

}  // namespace

std::vector<OwnProvider> parse_own_providers(const std::vector<std::string>& texts) {
  std::vector<OwnProvider> all;
  for (const std::string& text : texts) {
    const std::string& name = all.emplace_back(parse_own_provider(text)).name;
    if (std::ranges::count(all, name, &OwnProvider::name) > 1)
      throw InputError(fmt::format("Name the provider '{}' only once.", name));
  }
  return all;
}

void add_own_providers(const std::vector<OwnProvider>& own, const Region& region,
                       std::vector<std::string>& names) {
  if (own.empty() || !definition_of(region).aten) return;
  for (const OwnProvider& provider : own) names.push_back(provider.name);
}

Json own_providers_json(const std::vector<OwnProvider>& own) {
  Json all = Json::object();
  for (const OwnProvider& provider : own)
    all[provider.name] = {{"file", provider.file.string()}, {"function", provider.function}};
  return all;
}

Fact own_provider_fact(const OwnProvider& own) {
  std::ostringstream text;
  text << std::ifstream(own.file).rdbuf();
  return {"version", "provider " + own.name,
          fmt::format("{}:{} ({})", own.file.filename().string(), own.function, hash_of(text.str()))};
}

}  // namespace fusescope
