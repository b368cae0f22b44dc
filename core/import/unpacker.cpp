#include "core/import/unpacker.h"

#include <fmt/core.h>
#include <zlib.h>
#include <zstd.h>

#include <fstream>
#include <vector>

#include "core/model/error.h"

namespace fusescope {
namespace {

// zlib passes a plain file through.
class GzipUnpacker final : public Unpacker {
 public:
  explicit GzipUnpacker(gzFile file) : file_(file, gzclose) { gzbuffer(file, 1U << 16U); }

  std::size_t read(std::span<char> room) override {
    return std::max(0, gzread(file_.get(), room.data(), static_cast<unsigned>(room.size())));
  }
  [[nodiscard]] bool is_packed() const override { return gzdirect(file_.get()) == 0; }
  [[nodiscard]] bool is_damaged() const override {
    int status = Z_OK;
    gzerror(file_.get(), &status);
    return status != Z_OK;
  }
  [[nodiscard]] double packed_bytes() const override { return static_cast<double>(gzoffset(file_.get())); }

 private:
  std::unique_ptr<gzFile_s, int (*)(gzFile)> file_;
};

class ZstdUnpacker final : public Unpacker {
 public:
  explicit ZstdUnpacker(std::ifstream file) : file_(std::move(file)) {}

  std::size_t read(std::span<char> room) override {
    ZSTD_outBuffer output{room.data(), room.size(), 0};
    while (output.pos == 0 && !is_damaged_) {
      if (input_.pos == input_.size) {
        file_.read(packed_.data(), std::ssize(packed_));
        input_ = {packed_.data(), static_cast<std::size_t>(file_.gcount()), 0};
      }
      if (input_.size == 0 && !is_in_frame_) break;
      const std::size_t before = input_.pos;
      const std::size_t result = ZSTD_decompressStream(stream_.get(), &output, &input_);
      used_bytes_ += static_cast<double>(input_.pos - before);
      is_in_frame_ = result != 0;
      is_damaged_ = ZSTD_isError(result) != 0 || (is_in_frame_ && input_.size == 0 && output.pos == 0);
    }
    return output.pos;
  }
  [[nodiscard]] bool is_packed() const override { return true; }
  [[nodiscard]] bool is_damaged() const override { return is_damaged_; }
  [[nodiscard]] double packed_bytes() const override { return used_bytes_; }

 private:
  std::ifstream file_;
  std::unique_ptr<ZSTD_DStream, std::size_t (*)(ZSTD_DStream*)> stream_{ZSTD_createDStream(),
                                                                        ZSTD_freeDStream};
  std::vector<char> packed_ = std::vector<char>(ZSTD_DStreamInSize());
  ZSTD_inBuffer input_{};
  double used_bytes_ = 0;
  bool is_in_frame_ = false;
  bool is_damaged_ = false;
};

}  // namespace

std::unique_ptr<Unpacker> open_unpacker(const std::filesystem::path& path) {
  constexpr std::string_view kZstdMagic = "\x28\xb5\x2f\xfd";
  std::string head(kZstdMagic.size(), '\0');
  if (std::ifstream file(path, std::ios::binary);
      file.read(head.data(), std::ssize(head)) && head == kZstdMagic) {
    file.seekg(0);
    return std::make_unique<ZstdUnpacker>(std::move(file));
  }
  if (gzFile file = gzopen(path.c_str(), "rbe")) return std::make_unique<GzipUnpacker>(file);
  throw InputError(fmt::format("Cannot read {}: {}.", path.string(), std::generic_category().message(errno)));
}

}  // namespace fusescope
