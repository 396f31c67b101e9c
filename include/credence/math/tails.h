#pragma once

#include <credence/core/tensor.h>

#include <functional>

// The laws that most families are made from. A tail is log P(X > x) if `upper`, and else log P(X <= x). Each keeps its
// digits at both ends, and far beyond the point where the probability underflows.
namespace credence::math {

/// A tail, from values of it and of the opposite tail that are each accurate only while below log(1/2).
Tensor finer_tail(const Tensor& own, const Tensor& opposite);
/// A tail, from `known`, which is the lower tail where `is_lower` and the upper one elsewhere.
Tensor tail_from(const Tensor& known, const Tensor& is_lower, bool upper);

Tensor normal_tail(const Tensor& z, bool upper);
Tensor logistic_tail(const Tensor& z, bool upper);
Tensor half_normal_tail(const Tensor& z, bool upper);
/// From the probabilities below and above.
Tensor half_normal_quantile(const Tensor& below, const Tensor& above);
/// log Phi(z) + z^2 / 2, for z <= 0.
Tensor scaled_normal_tail(const Tensor& z);

Tensor exponential_tail(const Tensor& x, bool upper);
/// The same at exp(log_x).
Tensor log_exponential_tail(const Tensor& log_x, bool upper);

Tensor gamma_tail(const Tensor& a, const Tensor& x, bool upper);
/// The same at exp(log_x).
Tensor log_gamma_tail(const Tensor& a, const Tensor& log_x, bool upper);
/// The log of the point at which that tail of Gamma(a, 1) holds `probability`.
Tensor log_gamma_quantile(const Tensor& a, const Tensor& probability, bool upper);

/// Of Beta(a, b) at x, where y = 1 - x. Both must carry their gradients.
Tensor beta_tail(const Tensor& a, const Tensor& b, const Tensor& x, const Tensor& y, bool upper);
/// The same at sigmoid(logit).
Tensor logit_beta_tail(const Tensor& a, const Tensor& b, const Tensor& logit, bool upper);

// For a law that is symmetric about zero, where its density is `peak`. `beyond` maps m > 0 to log P(|X| > m), and
// `magnitude` maps q < 1 to the m for which P(|X| > m) = q.
using Formula = std::function<Tensor(const Tensor&)>;
Tensor symmetric_tail(const Tensor& z, bool upper, const Tensor& peak, const Formula& beyond);
Tensor symmetric_quantile(const Tensor& probability, const Tensor& peak, const Formula& magnitude);

}  // namespace credence::math
