#pragma once

#include <credence/core/tensor.h>

// Statistics of the columns of a float64 table [n, d] that heavy tails do not rule.
namespace credence::particles {

/// With the most extreme 0.5% at each end of each column pulled in. Each column of the result is contiguous.
Tensor winsorized(const Tensor& table);

/// [d, n]: the winsorized columns, centred and of length 1; or zero, if constant. Their products are correlations.
Tensor unit_columns(const Tensor& table);

/// The correlation of each of the unit columns a with the same one of b, or with its only one.
Tensor correlations(const Tensor& a, const Tensor& b);

}  // namespace credence::particles
