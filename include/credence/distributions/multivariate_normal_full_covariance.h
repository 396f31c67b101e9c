#pragma once

#include <credence/distributions/multivariate_normal_tril.h>

namespace credence::dist {

/// The normal with mean `loc` [..., d] and a symmetric, positive definite `covariance_matrix` [..., d, d].
class MultivariateNormalFullCovariance final
    : public Parametric<MultivariateNormalFullCovariance, MultivariateNormalTriL> {
 public:
  MultivariateNormalFullCovariance(const Operand& loc, const Tensor& covariance_matrix,
                                   Validate validate = Validate::kYes);
  /// From the inverse of the covariance.
  static MultivariateNormalFullCovariance from_precision(const Operand& loc, const Tensor& precision_matrix,
                                                         Validate validate = Validate::kYes);

 private:
  explicit MultivariateNormalFullCovariance(const std::vector<Tensor>& loc_and_scale_tril);
};

}  // namespace credence::dist
