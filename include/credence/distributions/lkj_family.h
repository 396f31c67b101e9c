#pragma once

#include <credence/distributions/parametric.h>

namespace credence::dist {

/// The base of the LKJ distribution of correlation matrices, and of that of their Cholesky factors. In a factor L the
/// rows are independent, and L_ii^2 is Beta(a_i, i / 2), where a_i = concentration + (d - 1 - i) / 2 and i counts from
/// 0.
class LKJFamily : public ParametricFamily {
 public:
  [[nodiscard]] int64_t dimension() const { return event_shape().front(); }
  [[nodiscard]] const Tensor& concentration() const { return parameter(0); }

  [[nodiscard]] bool is_reparameterized() const override { return true; }
  [[nodiscard]] Tensor mode() const override;

 protected:
  LKJFamily(const char* name, int64_t dimension, const Operand& concentration, Validate validate);

  [[nodiscard]] Tensor identity() const { return at::eye(dimension(), options()); }
  /// The a_i, as [..., d]. They are in float64, since their log gammas cancel at large concentrations.
  [[nodiscard]] Tensor row_shapes() const;
  /// The mean of log L_ii^2, as [..., d] in float64.
  [[nodiscard]] Tensor mean_log_squares() const;
  /// Of each element below the diagonal, in the matrix and in its factor, as [..., 1, 1].
  [[nodiscard]] Tensor element_variance() const;
  [[nodiscard]] Tensor log_normalizer() const;
  [[nodiscard]] Tensor draw_factor(at::IntArrayRef shape, const Generator& generator) const;
};

}  // namespace credence::dist
