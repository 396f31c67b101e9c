#pragma once

#include <credence/distributions/multivariate_normal.h>

namespace credence::dist {

/// The normal with mean `loc` [..., d] and covariance L L', where L is the lower triangle of `scale_tril` [..., d, d].
class MultivariateNormalTriL : public Parametric<MultivariateNormalTriL, MultivariateNormal> {
 public:
  MultivariateNormalTriL(const Operand& loc, const Tensor& scale_tril, Validate validate = Validate::kYes);

  /// Zero above the diagonal.
  [[nodiscard]] const Tensor& scale_tril() const { return parameter(1); }

  [[nodiscard]] Parts covariance_parts() const override;
  [[nodiscard]] Tensor half_log_det() const override;
  [[nodiscard]] Tensor squared_distance(const Tensor& x) const override;
  [[nodiscard]] Tensor summed_squared_distance(const Tensor& columns) const override;
  [[nodiscard]] Tensor precision_diagonal() const override;

 protected:
  /// For the families that compute a mean and a Cholesky factor from something else.
  MultivariateNormalTriL(const char* name, const std::vector<Tensor>& loc_and_scale_tril)
      : Parametric(name, loc_and_scale_tril, {1, 2}) {}

 private:
  [[nodiscard]] Tensor draw(at::IntArrayRef shape, const Generator& generator) const override;
};

}  // namespace credence::dist
