#pragma once

#include <credence/layers/gaussian_mixture.h>

namespace credence {

/// What is not given is chosen by BIC.
struct WarpMixtureOptions {
  /// Up to 16 are tried.
  TORCH_ARG(std::optional<int64_t>, components);
  TORCH_ARG(std::optional<layers::Covariance>, covariance);
  TORCH_ARG(Generator, generator);
};

/// A float64 mixture of normals for Warp-U, fitted by EM to draws [chain, draw, D] or [draw, D].
Distribution fit_warp_mixture(const Tensor& draws, const WarpMixtureOptions& options = {});

}  // namespace credence
