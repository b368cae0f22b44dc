#pragma once

#include <filesystem>
#include <memory>
#include <span>

namespace fusescope {

// The bytes of a file that is plain, or packed with gzip or Zstandard.
class Unpacker {
 public:
  virtual ~Unpacker() = default;
  // Returns how many it wrote, and 0 at the end or at damage.
  virtual std::size_t read(std::span<char> room) = 0;
  [[nodiscard]] virtual bool is_packed() const = 0;
  [[nodiscard]] virtual bool is_damaged() const = 0;
  // How far it is in the file.
  [[nodiscard]] virtual double packed_bytes() const = 0;
};

// Throws InputError if the file cannot be read.
[[nodiscard]] std::unique_ptr<Unpacker> open_unpacker(const std::filesystem::path& path);

}  // namespace fusescope
