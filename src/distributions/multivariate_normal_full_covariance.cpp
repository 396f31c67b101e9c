#include <credence/distributions/multivariate_normal_full_covariance.h>

#include "distributions/multivariate.h"

namespace credence::dist {
namespace {

constexpr const char* kFullName = "MultivariateNormalFullCovariance";

/// loc, and the Cholesky factor of the covariance.
std::vector<Tensor> loc_and_factor(const Operand& loc, const Tensor& matrix, bool is_precision, Validate validate) {
  const char* name = is_precision ? "precision_matrix" : "covariance_matrix";
  const std::vector<Tensor> given = unify(kFullName, {loc, matrix});
  const int64_t size = math::square_size(kFullName, name, given[1]);
  const Tensor mean = multivariate::with_event(kFullName, "loc", given[0], {size}, name, given[1]);
  // In reverse order a precision factors as M' M with M lower, so that inv(M) is the covariance's factor.
  const auto [factor, error] = at::linalg_cholesky_ex(is_precision ? given[1].flip({-2, -1}) : given[1]);
  if (validate == Validate::kYes) {
    require_finite(kFullName, "loc", mean);
    multivariate::require_symmetric(kFullName, name, given[1]);
    require_all(error == 0, kFullName, fmt::format("the pivot that fails in factorising {}", name), error,
                "the matrix must be positive definite");
  }
  return {mean, is_precision ? multivariate::invert_lower(factor.flip({-2, -1}).mT()) : factor};
}

}  // namespace

MultivariateNormalFullCovariance::MultivariateNormalFullCovariance(const std::vector<Tensor>& loc_and_scale_tril)
    : Parametric(kFullName, loc_and_scale_tril) {}

MultivariateNormalFullCovariance::MultivariateNormalFullCovariance(const Operand& loc, const Tensor& covariance_matrix,
                                                                   Validate validate)
    : MultivariateNormalFullCovariance(loc_and_factor(loc, covariance_matrix, /*is_precision=*/false, validate)) {}

MultivariateNormalFullCovariance MultivariateNormalFullCovariance::from_precision(const Operand& loc,
                                                                                  const Tensor& precision_matrix,
                                                                                  Validate validate) {
  return MultivariateNormalFullCovariance(loc_and_factor(loc, precision_matrix, /*is_precision=*/true, validate));
}

}  // namespace credence::dist
