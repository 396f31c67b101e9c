#pragma once

#include <credence/core/tensor.h>

// The formulas of dist::DynamicMixture. "The kernel" is its density times the normaliser.
namespace credence::dist::dynamic {

/// Stands for an infinite cumulative hazard, so that differences and gradients stay finite.
inline constexpr double kEndless = 1e100;

/// The body or the tail, in terms of its cumulative hazard -log P(X > x), which is a standard exponential variable.
struct Component {
  Tensor concentration;
  Tensor scale;
  bool is_tail;

  /// In float64.
  [[nodiscard]] Tensor hazard(const Tensor& x) const;
  /// Its inverse, up to exp(300) scales.
  [[nodiscard]] Tensor point(const Tensor& hazard) const;
};

/// The weights 1 - w(x) of the body and w(x) of the tail. Either keeps its digits when it is small.
struct Weights {
  Tensor left;  ///< whether x is below the weight's loc
  Tensor lesser;

  [[nodiscard]] Tensor of(bool tail) const;
};

struct Terms {
  /// From the first six tensors, in the order of DynamicMixture's arguments.
  explicit Terms(const std::vector<Tensor>& parameters);

  [[nodiscard]] Weights weights(const Tensor& x) const;
  /// For x > 0.
  [[nodiscard]] Tensor log_kernel(const Tensor& x) const;
  /// The modulus of the weight's poles, loc ± i scale: where the weight changes fastest, on the scale of log x.
  [[nodiscard]] Tensor split() const;

  Component body;
  Component tail;
  Tensor weight_loc;
  Tensor weight_scale;
};

/// One draw for each element of `like`, by rejection. It carries no gradient.
Tensor draw_by_rejection(const std::vector<Tensor>& parameters, const Tensor& like, const Generator& generator);

}  // namespace credence::dist::dynamic
