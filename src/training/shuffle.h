#pragma once

#include <cstdint>
#include <span>

namespace credence {

/// Fills `order` with a permutation that depends only on `seed` and its size. std::shuffle differs between standard
/// libraries, and at::randperm takes as long as a small model's whole epoch.
inline void shuffle_rows(std::span<int64_t> order, uint64_t seed) {
  for (size_t i = 0; i < order.size(); ++i) {
    uint64_t bits = seed += 0x9E3779B97F4A7C15;  // SplitMix64
    bits = (bits ^ (bits >> 30U)) * 0xBF58476D1CE4E5B9;
    bits = (bits ^ (bits >> 27U)) * 0x94D049BB133111EB;
    const auto j = static_cast<size_t>((static_cast<__uint128_t>(bits ^ (bits >> 31U)) * (i + 1)) >> 64U);
    order[i] = order[j];
    order[j] = static_cast<int64_t>(i);
  }
}

}  // namespace credence
