#pragma once

#include <credence/core/tensor.h>

#include <vector>

namespace credence::math {

/// The coefficients start with the constant, and there are at least two.
Tensor power_series(const Tensor& x, const std::vector<double>& coefficients);

}  // namespace credence::math
