#pragma once

#include <credence/core/tensor.h>

// Fixed quadrature rules, for moments and cdfs with no closed form. An integral is (weights * f(nodes)).sum(-1).
namespace credence::math {

struct FixedRule {
  Tensor nodes;
  Tensor weights;
};

/// Evenly spaced. Its error falls exponentially for a smooth function that vanishes at both ends.
FixedRule even_rule(double from, double to, int64_t count, const at::TensorOptions& options);

/// The tanh-sinh rule on [0, 1], whose 129 nodes crowd towards both ends.
FixedRule tanh_sinh_rule(const at::TensorOptions& options);

/// Gauss's rule for the mean of a function of a standard normal variable.
FixedRule gauss_hermite_rule(int64_t count, const at::TensorOptions& options);

/// Gauss's rule on [0, 1].
FixedRule gauss_legendre_rule(int64_t count, const at::TensorOptions& options);

}  // namespace credence::math
