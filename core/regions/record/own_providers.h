#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "core/model/json.h"

namespace fusescope {

// The user's own kernel: a Python function that takes a region's inputs and returns its outputs.
struct OwnProvider {
  std::string name;
  std::filesystem::path file;
  std::string function;
};

// Each is NAME=FILE.py:FUNCTION. Throws InputError for a bad form or name, or a missing file.
[[nodiscard]] std::vector<OwnProvider> parse_own_providers(const std::vector<std::string>& texts);

// Adds their names, if the region has the ATen form that they are checked against.
void add_own_providers(const std::vector<OwnProvider>& own, const Region& region,
                       std::vector<std::string>& names);

// For a worker's request.
[[nodiscard]] Json own_providers_json(const std::vector<OwnProvider>& own);

// Its file, its function and a hash of the file's text.
[[nodiscard]] Fact own_provider_fact(const OwnProvider& own);

}  // namespace fusescope
