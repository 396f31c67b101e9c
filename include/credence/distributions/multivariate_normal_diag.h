#pragma once

#include <credence/distributions/multivariate_normal.h>

namespace credence::dist {

/// The normal with mean `loc` [..., d] and independent elements, whose standard deviations are `scale_diag` [..., d].
class MultivariateNormalDiag final : public Parametric<MultivariateNormalDiag, MultivariateNormal> {
 public:
  /// One of the two may be a single number.
  MultivariateNormalDiag(const Operand& loc, const Operand& scale_diag, Validate validate = Validate::kYes);

  [[nodiscard]] const Tensor& scale_diag() const { return parameter(1); }

  [[nodiscard]] Tensor stddev() const override { return over_batch(scale_diag(), 1); }
  [[nodiscard]] Parts covariance_parts() const override;
  [[nodiscard]] Tensor half_log_det() const override;
  [[nodiscard]] Tensor squared_distance(const Tensor& x) const override;
  [[nodiscard]] Tensor summed_squared_distance(const Tensor& columns) const override;
  [[nodiscard]] Tensor precision_diagonal() const override;

 private:
  [[nodiscard]] Tensor draw(at::IntArrayRef shape, const Generator& generator) const override;
};

}  // namespace credence::dist
