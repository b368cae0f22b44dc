#include "core/regions/code/bank_counter.h"

#include <algorithm>
#include <bit>
#include <set>

namespace fusescope {
namespace {

constexpr std::uint64_t kBanks = 32;
constexpr std::uint64_t kBankBytes = 4;
constexpr std::int64_t kWidestAccessBytes = 16;

}  // namespace

void BankCounter::add(const std::string& kind, const Lanes& address, std::int64_t bytes,
                      const LaneMask& active) {
  Access& held = held_[kind];
  const std::uint64_t joined_bytes = std::bit_ceil<std::uint64_t>(held.bytes + bytes);
  bool follows = held.bytes > 0 && joined_bytes <= kWidestAccessBytes;
  for (std::size_t lane = 0; lane < active.size() && follows; ++lane) {
    const std::uint64_t start = held.address.values.at(lane);
    follows = !active[lane] || (start % joined_bytes == 0 && address.values.at(lane) == start + held.bytes);
  }
  if (follows) {
    held.bytes += bytes;
  } else {
    count(held);
    held = {address, bytes, active};
  }
}

void BankCounter::flush() {
  for (const auto& entry : held_) count(entry.second);
  held_.clear();
}

// A pass serves one word of each bank, so wide accesses go in groups of fewer threads.
void BankCounter::count(const Access& access) {
  const std::uint64_t width =
      std::clamp<std::uint64_t>(std::bit_ceil<std::uint64_t>(access.bytes), kBankBytes, kWidestAccessBytes);
  const std::size_t group = kBanks * kBankBytes / width;
  for (std::size_t first = 0; first < access.active.size(); first += group) {
    std::set<std::uint64_t> words;
    for (std::size_t lane = first; lane < first + group; ++lane) {
      if (access.active[lane]) words.insert(access.address.values.at(lane) / kBankBytes);
    }
    std::array<std::int64_t, kBanks> banks{};
    for (const std::uint64_t word : words) ++banks.at(word % kBanks);
    work_.bank_passes += std::ranges::max(banks);
    work_.least_bank_passes += words.empty() ? 0 : 1;
  }
}

}  // namespace fusescope
