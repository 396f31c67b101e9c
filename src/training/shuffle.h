#pragma once

#include <credence/math/scalar_functions.h>

#include <cstdint>
#include <span>

namespace credence {

/// Fills `order` with a permutation that depends only on `seed` and its size. std::shuffle differs between standard
/// libraries, and at::randperm takes as long as a small model's whole epoch.
inline void shuffle_rows(std::span<int64_t> order, uint64_t seed) {
  math::ScalarRandom random(seed);
  for (size_t i = 0; i < order.size(); ++i) {
    const auto j = static_cast<size_t>((static_cast<__uint128_t>(random.bits()) * (i + 1)) >> 64U);
    order[i] = order[j];
    order[j] = static_cast<int64_t>(i);
  }
}

}  // namespace credence
