#include <credence/distributions/multivariate_normal_diag.h>

#include "distributions/multivariate.h"

namespace credence::dist {
namespace {

constexpr const char* kDiagName = "MultivariateNormalDiag";

std::vector<Tensor> loc_and_diagonal(const Operand& loc, const Operand& scale_diag) {
  const std::vector<Tensor> given = unify(kDiagName, {loc, scale_diag});
  if (given[1].dim() == 0) return {given[0], given[1].expand({math::vector_size(kDiagName, "loc", given[0])})};
  const int64_t size = math::vector_size(kDiagName, "scale_diag", given[1]);
  return {multivariate::with_event(kDiagName, "loc", given[0], {size}, "scale_diag", given[1]), given[1]};
}

}  // namespace

MultivariateNormalDiag::MultivariateNormalDiag(const Operand& loc, const Operand& scale_diag, Validate validate)
    : Parametric(kDiagName, loc_and_diagonal(loc, scale_diag), {1, 1}) {
  if (validate == Validate::kNo) return;
  require_finite(kDiagName, "loc", this->loc());
  require_positive(kDiagName, "scale_diag", this->scale_diag());
}

MultivariateNormal::Parts MultivariateNormalDiag::covariance_parts() const { return {scale_diag().square(), {}}; }

Tensor MultivariateNormalDiag::half_log_det() const { return scale_diag().log().sum(-1); }

Tensor MultivariateNormalDiag::squared_distance(const Tensor& x) const {
  return multivariate::sum_of_squares(x * scale_diag().reciprocal(), 1);
}

Tensor MultivariateNormalDiag::summed_squared_distance(const Tensor& columns) const {
  return multivariate::sum_of_squares(columns / scale_diag().unsqueeze(-1), 2);
}

Tensor MultivariateNormalDiag::precision_diagonal() const { return scale_diag().square().reciprocal(); }

Tensor MultivariateNormalDiag::draw(at::IntArrayRef shape, const Generator& generator) const {
  return at::addcmul(loc(), scale_diag(), normal_noise(math::expand_front(mean(), shape), generator));
}

}  // namespace credence::dist
