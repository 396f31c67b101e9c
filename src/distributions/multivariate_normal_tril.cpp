#include <credence/distributions/multivariate_normal_tril.h>
#include <credence/math/linear_algebra.h>

#include "distributions/multivariate.h"

namespace credence::dist {
namespace {

constexpr const char* kTriLName = "MultivariateNormalTriL";

std::vector<Tensor> loc_and_triangle(const Operand& loc, const Tensor& scale_tril) {
  const std::vector<Tensor> given = unify(kTriLName, {loc, scale_tril});
  const int64_t size = math::square_size(kTriLName, "scale_tril", given[1]);
  return {multivariate::with_event(kTriLName, "loc", given[0], {size}, "scale_tril", given[1]), given[1].tril()};
}

}  // namespace

MultivariateNormalTriL::MultivariateNormalTriL(const Operand& loc, const Tensor& scale_tril, Validate validate)
    : MultivariateNormalTriL(kTriLName, loc_and_triangle(loc, scale_tril)) {
  if (validate == Validate::kNo) return;
  require_finite(kTriLName, "loc", this->loc());
  multivariate::require_invertible(kTriLName, "scale_tril", this->scale_tril());
}

MultivariateNormal::Parts MultivariateNormalTriL::covariance_parts() const { return {{}, scale_tril()}; }

Tensor MultivariateNormalTriL::half_log_det() const { return math::triangular_log_det(scale_tril()); }

Tensor MultivariateNormalTriL::squared_distance(const Tensor& x) const {
  return multivariate::sum_of_squares(math::solve_lower(scale_tril(), x), 1);
}

Tensor MultivariateNormalTriL::summed_squared_distance(const Tensor& columns) const {
  return multivariate::sum_of_squares(at::linalg_solve_triangular(scale_tril(), columns, /*upper=*/false), 2);
}

Tensor MultivariateNormalTriL::precision_diagonal() const {
  return multivariate::sum_of_squares(multivariate::invert_lower(scale_tril()).mT(), 1);
}

Tensor MultivariateNormalTriL::draw(at::IntArrayRef shape, const Generator& generator) const {
  return loc() + math::matvec(scale_tril(), normal_noise(math::expand_front(mean(), shape), generator));
}

}  // namespace credence::dist
