#pragma once

#include <credence/core/tensor.h>

namespace credence {

struct SmoothedWeights {
  Tensor log_weights;  ///< float64, shaped like the input; the weights sum to 1
  /// The shape of the weights' upper tail. It is 0 if the largest weights are all equal, and infinite if too few are
  /// left to fit a tail.
  double k = 0;
};

/// Pareto-smoothed importance sampling: the largest weights are replaced by quantiles of a generalised Pareto
/// distribution fitted to them. Every element is one draw. `relative_ess` is the draws' effective share, if they are
/// not independent.
SmoothedWeights pareto_smooth(const Tensor& log_weights, double relative_ess = 1);

/// The largest k at which estimates from so many draws can be trusted: min(1 - 1 / log10(draws), 0.7).
double pareto_k_limit(int64_t draws);

}  // namespace credence
