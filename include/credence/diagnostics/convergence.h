#pragma once

#include <credence/core/tensor.h>

// Diagnostics of draws [chain, draw, ...], one for each element [...], in float64. They are the rank-normalised split
// forms of Vehtari, Gelman, Simpson, Carpenter and Bürkner (2021). An element with a draw that is not finite gives NaN,
// and so do chains of fewer than 4 draws.
namespace credence {

/// The larger of the values for location and for spread. One chain is compared half with half. NaN for a constant.
Tensor rhat(const Tensor& draws);

// Effective sample sizes. That of a constant is the number of draws.
Tensor ess_bulk(const Tensor& draws);
/// The lesser of those of the quantiles at `probability` and 1 - `probability`.
Tensor ess_tail(const Tensor& draws, double probability = 0.05);
Tensor ess_mean(const Tensor& draws);

// Monte Carlo standard errors of the estimated mean and standard deviation.
Tensor mcse_mean(const Tensor& draws);
Tensor mcse_sd(const Tensor& draws);

/// The energy fraction of missing information [chain], from a Hamiltonian sampler's energies [chain, draw].
Tensor ebfmi(const Tensor& energy);

}  // namespace credence
