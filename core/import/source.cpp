#include "core/import/source.h"

#include <fmt/core.h>
#include <zlib.h>

#include <utility>

#include "core/model/error.h"

namespace fusescope {
namespace {

constexpr unsigned kChunkBytes = 1U << 18U;
constexpr double kMostUnpackedBytes = 100e9;
// Traces shrink about 10 to 30 times. Deflate can reach 1,000 only on what repeats without end.
constexpr double kMostPackingRatio = 250;
constexpr double kFreeUnpackedBytes = 250e6;

}  // namespace

Source::Source(const std::filesystem::path& path, const ImportOptions& options)
    : options_(options), file_(nullptr, gzclose) {
  std::error_code error;
  if (!std::filesystem::exists(path, error))
    throw InputError(fmt::format("{} does not exist. Check its path.", path.string()));
  if (!std::filesystem::is_regular_file(path, error)) {
    throw InputError(fmt::format(
        "{} is not a fusescope run, nor any other plain file. Name the files themselves.", path.string()));
  }
  file_.reset(gzopen(path.c_str(), "rbe"));
  if (!file_)
    throw InputError(
        fmt::format("Cannot read {}: {}.", path.string(), std::generic_category().message(errno)));
  gzbuffer(file_.get(), kChunkBytes / 4);
  file_bytes_ = static_cast<double>(std::filesystem::file_size(path));
}

std::string_view Source::peek() {
  if (!at_end_ && window_.size() - start_ < kLongestItemBytes) refill();
  return std::string_view(window_).substr(start_);
}

void Source::rewind() {
  gzrewind(file_.get());
  window_.clear();
  start_ = 0;
  unpacked_bytes_ = 0;
  at_end_ = false;
}

bool Source::is_packed() const { return gzdirect(file_.get()) == 0; }

void Source::refill() {
  constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";
  const bool is_first = unpacked_bytes_ == 0;
  window_.erase(0, std::exchange(start_, 0));
  while (!at_end_ && window_.size() < 2 * kLongestItemBytes - kChunkBytes) {
    if (options_.wants_stop()) throw Error("The import was stopped, and nothing was written.");
    const std::size_t kept = window_.size();
    window_.resize(kept + kChunkBytes);
    const int count = std::max(0, gzread(file_.get(), window_.data() + kept, kChunkBytes));
    window_.resize(kept + count);
    unpacked_bytes_ += count;
    at_end_ = count == 0;
  }
  int status = Z_OK;
  gzerror(file_.get(), &status);
  is_damaged_ |= status != Z_OK;
  const auto packed_bytes = static_cast<double>(gzoffset(file_.get()));
  if (unpacked_bytes_ >
      std::min(kMostUnpackedBytes, std::max(kFreeUnpackedBytes, kMostPackingRatio * packed_bytes))) {
    throw InputError(
        "it unpacks to over 100 GB, or to over 250 times its size. If it is genuine, unpack or split it "
        "first");
  }
  if (is_first && window_.starts_with(kByteOrderMark)) start_ = kByteOrderMark.size();
  options_.on_progress(std::min(1.0, packed_bytes / std::max(1.0, file_bytes_)));
}

}  // namespace fusescope
