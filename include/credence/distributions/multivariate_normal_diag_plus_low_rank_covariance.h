#pragma once

#include <credence/distributions/multivariate_normal.h>

namespace credence::dist {

/// The normal with mean `loc` [..., d] and covariance diag(D) + W W', where D is `cov_diag_factor` [..., d] and W is
/// `cov_perturb_factor` [..., d, k]. Only covariance() forms a d by d matrix.
class MultivariateNormalDiagPlusLowRankCovariance final
    : public Parametric<MultivariateNormalDiagPlusLowRankCovariance, MultivariateNormal> {
 public:
  MultivariateNormalDiagPlusLowRankCovariance(const Operand& loc, const Operand& cov_diag_factor,
                                              const Tensor& cov_perturb_factor, Validate validate = Validate::kYes);

  [[nodiscard]] const Tensor& cov_diag_factor() const { return parameter(1); }
  [[nodiscard]] const Tensor& cov_perturb_factor() const { return parameter(2); }

  [[nodiscard]] Parts covariance_parts() const override;
  [[nodiscard]] Tensor half_log_det() const override;
  [[nodiscard]] Tensor squared_distance(const Tensor& x) const override;
  [[nodiscard]] Tensor summed_squared_distance(const Tensor& columns) const override;
  [[nodiscard]] Tensor precision_diagonal() const override;

 private:
  [[nodiscard]] Tensor draw(at::IntArrayRef shape, const Generator& generator) const override;
  [[nodiscard]] Tensor log_density(const Tensor& value) const override;
};

}  // namespace credence::dist
