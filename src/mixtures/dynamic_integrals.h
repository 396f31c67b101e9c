#pragma once

#include "mixtures/dynamic_terms.h"

namespace credence::dist::dynamic {

/// The integrals of a dynamic mixture's kernel, in float64.
///
/// Each component is integrated over its own cdf, where it is uniform however heavy its tail. The range is cut at
/// Terms::split(), so that a sharp weight changes at an end of a piece, where the tanh-sinh rule crowds its nodes.
/// Autograd moves the nodes with the parameters, and so the gradient is as accurate as the value.
class Integrals {
 public:
  explicit Integrals(const std::vector<Tensor>& parameters);

  [[nodiscard]] const Tensor& log_normalizer() const { return log_normalizer_; }
  /// log P(X > x) where `is_upper`, and log P(X <= x) elsewhere, for x > 0. Near 0 its error is about 1e-13.
  [[nodiscard]] Tensor log_tail(const Tensor& x, const Tensor& is_upper) const;
  [[nodiscard]] Tensor log_tail(const Tensor& x, bool upper) const;
  /// For 0 < p < 1.
  [[nodiscard]] Tensor quantile(const Tensor& p) const;
  /// The draws, with the gradient that keeps their cdf fixed.
  [[nodiscard]] Tensor with_implicit_gradient(const Tensor& draws) const;
  /// The mean of X or of its square, which must be finite.
  [[nodiscard]] Tensor moment(int power) const;

 private:
  /// d log_tail / d log x.
  [[nodiscard]] Tensor slope(const Tensor& x, const Tensor& is_upper, const Tensor& log_tail) const;
  /// The root x of log_tail(x) = target, with the gradient that this implies.
  [[nodiscard]] Tensor as_root(const Tensor& x, const Tensor& is_upper, const Tensor& target) const;

  std::vector<Tensor> parameters_;
  Terms terms_;
  Tensor split_;
  // Of the kernel's mass below and above the split, and of their sum.
  Tensor log_below_;
  Tensor log_above_;
  Tensor log_normalizer_;
};

}  // namespace credence::dist::dynamic
