#include "mcmc/ellipsoid.h"

#include <algorithm>

namespace credence::mcmc {

void PackedEllipsoid::set(Ellipsoid ellipsoid) {
  ellipsoid_ = std::move(ellipsoid);
  const int64_t dimension = std::ssize(ellipsoid_.scales);
  const int64_t size = padded_size(dimension);
  const int64_t rank = padded_size(ellipsoid_.rank(), simd::kRankPadding);
  numbers_.assign(size + rank * size + rank, 0);
  double* const directions = numbers_.data() + size;
  double* const stretches = directions + rank * size;
  scaling_ = {.size = size, .rank = rank, .scales = numbers_.data(), .directions = directions, .stretches = stretches};

  std::ranges::copy(ellipsoid_.scales, numbers_.begin());
  if (rank == 0) return;
  const auto given_directions = ellipsoid_.directions.accessor<double, 2>();
  const auto given_stretches = ellipsoid_.stretches.accessor<double, 1>();
  for (int64_t k = 0; k < ellipsoid_.rank(); ++k) {
    stretches[k] = given_stretches[k] - 1;
    for (int64_t i = 0; i < dimension; ++i) directions[k * size + i] = given_directions[k][i];
  }
}

}  // namespace credence::mcmc
