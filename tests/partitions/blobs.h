#pragma once

#include <credence/core/random.h>
#include <torch/types.h>

namespace credence::test {

struct Blobs {
  Tensor points, labels;
};

/// Unit normals about `centres` [K, D], with about equal numbers.
inline Blobs blobs(const Tensor& centres, int64_t count, uint64_t seed) {
  const Tensor labels = torch::arange(count) % centres.size(0);
  const Tensor noise = torch::randn({count, centres.size(1)}, make_generator(seed), torch::kDouble);
  return {centres.index_select(0, labels) + noise, labels};
}

}  // namespace credence::test
