#pragma once

#include <credence/core/random.h>
#include <credence/distributions/mixture_same_family.h>
#include <credence/layers/gaussian_mixture.h>
#include <credence/mixtures/em.h>

#include "support/expect.h"

namespace credence::test {

inline layers::GaussianMixture mixture_layer(int64_t components, bool is_full) {
  using layers::Covariance;
  return layers::GaussianMixture(
      layers::GaussianMixtureOptions(components).covariance(is_full ? Covariance::kFull : Covariance::kDiagonal));
}

inline dist::MixtureSameFamily fitted(const layers::GaussianMixture& layer) {
  return layer->distribution().as<dist::MixtureSameFamily>();
}

inline Tensor doubles(const std::vector<double>& values) { return at::tensor(values, at::kDouble); }

/// Three overlapping clusters, as in reference.py.
inline Tensor reference_rows() {
  const Tensor row = at::arange(301, at::kDouble).unsqueeze(1);
  const Tensor column = at::arange(3, at::kDouble);
  const Tensor square = row.square();
  return (square * (column + 1)).sin() + (square * 0.7).sin() + (square * (column + 0.3)).cos() +
         3 * (2 * row.remainder(3) + column).cos();
}

inline EmOptions seeded_em(uint64_t value = 0) { return EmOptions().generator(make_generator(value)); }

}  // namespace credence::test
