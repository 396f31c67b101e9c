#pragma once

#include <credence/distributions/distribution.h>

namespace credence::dist {

/// The quantile of a scalar distribution with a cdf, given that it lies in [low, high]. Gradients must be off.
Tensor quantile_between(const Distribution& distribution, const Tensor& probability, Tensor low, Tensor high);

}  // namespace credence::dist
