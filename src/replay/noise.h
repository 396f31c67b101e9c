#pragma once

#include <ATen/Parallel.h>
#include <credence/replay/primitives.h>

#include "replay/graph/graph.h"

namespace credence::replay {

/// What eager and replayed steps both call. Each block has its own key, so the number of threads does not matter.
inline void fill_noise(at::ScalarType dtype, void* out, int64_t count, bool uniform, const Generator& generator) {
  constexpr int64_t kBlock = 16384;
  const uint64_t seed = draw_seed(generator);
  const auto fill = [&](int64_t first, int64_t end) {
    for (int64_t block = first; block < end; ++block) {
      void* start = static_cast<char*>(out) + (block * kBlock * at::elementSize(dtype));
      (uniform ? simd::fill_uniform : simd::fill_normal)(real_type(dtype), start,
                                                         std::min(kBlock, count - (block * kBlock)), seed + block);
    }
  };
  count <= kBlock ? fill(0, 1) : at::parallel_for(0, (count + kBlock - 1) / kBlock, 1, fill);
}

}  // namespace credence::replay
