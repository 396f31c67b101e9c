#pragma once

#include <credence/core/tensor.h>

// Special functions that ATen lacks or computes roughly. All broadcast, and have a gradient in every argument.
namespace credence::math {

/// log B(a, b).
Tensor log_beta(const Tensor& a, const Tensor& b);

/// The second derivative of lgamma, for a > 0.
Tensor trigamma(const Tensor& a);

/// The logs of the regularised incomplete gamma functions P(a, x) and Q(a, x) = 1 - P(a, x), finite far beyond the
/// point where those underflow. Any x <= 0 counts as 0.
Tensor log_gamma_p(const Tensor& a, const Tensor& x);
Tensor log_gamma_q(const Tensor& a, const Tensor& x);
/// The x for which P(a, x) = p, or for which Q(a, x) = q.
Tensor gamma_p_inverse(const Tensor& a, const Tensor& p);
Tensor gamma_q_inverse(const Tensor& a, const Tensor& q);

/// The log of the regularised incomplete beta function I_x(a, b). It takes y = 1 - x too, so that a caller who knows
/// it loses no digits; the gradient goes to x alone. The upper tail is log_beta_inc(b, a, y, x).
Tensor log_beta_inc(const Tensor& a, const Tensor& b, const Tensor& x, const Tensor& y);
/// The x for which I_x(a, b) = p.
Tensor beta_inc_inverse(const Tensor& a, const Tensor& b, const Tensor& p);
/// log(x / (1 - x)) for that x, which keeps its digits where x rounds to 0 or 1.
Tensor beta_inc_inverse_logit(const Tensor& a, const Tensor& b, const Tensor& p);

/// A Gamma(concentration, 1) draw for each element of `like`, never zero, with its implicit gradient.
Tensor gamma_noise(const Tensor& concentration, const Tensor& like, const Generator& generator);
/// The log of such a draw, which is finite however small the concentration is.
Tensor log_gamma_noise(const Tensor& concentration, const Tensor& like, const Generator& generator);

}  // namespace credence::math
