#pragma once

#include <credence/core/tensor.h>

// Quotients and differences whose plain forms cancel, with series in their place where they do.
namespace credence::math {

/// The spacing of the dtype of `x` at 1, and its least normal number.
double epsilon_of(const Tensor& x);
double tiny_of(const Tensor& x);

/// log(1 + c x) / c and (exp(c x) - 1) / c, which are x at c = 0. The first is finite wherever c x rounds to -1.
Tensor log1p_over(const Tensor& c, const Tensor& x);
Tensor expm1_over(const Tensor& c, const Tensor& x);

/// log((exp(x) - 1) / x), and its first two derivatives.
Tensor log_exprel(const Tensor& x);
Tensor log_exprel_slope(const Tensor& x);
Tensor log_exprel_curvature(const Tensor& x);

/// lgamma(a + 1/2) - lgamma(a), and its derivative.
Tensor lgamma_half_step(const Tensor& a);
Tensor digamma_half_step(const Tensor& a);

/// lgamma(1 - c) / c for c < 1, and (lgamma(1 - 2c) - 2 lgamma(1 - c)) / c^2 for c < 1/2.
Tensor lgamma_first_quotient(const Tensor& c);
Tensor lgamma_second_quotient(const Tensor& c);

}  // namespace credence::math
