#include <credence/distributions/multivariate_student_t.h>
#include <credence/distributions/student_t.h>
#include <credence/math/linear_algebra.h>
#include <credence/math/special.h>

#include "distributions/multivariate.h"

namespace credence::dist {
namespace {

constexpr const char* kMultivariateTName = "MultivariateStudentT";

std::vector<Tensor> df_loc_and_triangle(const Operand& df, const Operand& loc, const Tensor& scale_tril) {
  const std::vector<Tensor> given = unify(kMultivariateTName, {df, loc, scale_tril});
  const int64_t size = math::square_size(kMultivariateTName, "scale_tril", given[2]);
  return {given[0], multivariate::with_event(kMultivariateTName, "loc", given[1], {size}, "scale_tril", given[2]),
          given[2].tril()};
}

/// `spread` df / (df - 2) where df > 2, and `otherwise` elsewhere.
Tensor inflated_by_df(const Tensor& spread, const Tensor& df, const Tensor& otherwise) {
  const Tensor exists = df > 2;
  return at::where(exists, spread * (df / at::where(exists, df - 2, 1)), otherwise);
}

}  // namespace

MultivariateStudentT::MultivariateStudentT(const std::vector<Tensor>& parameters)
    : Parametric(kMultivariateTName, parameters, {0, 1, 2}, {parameters[1].sizes().back()}) {}

MultivariateStudentT::MultivariateStudentT(const Operand& df, const Operand& loc, const Tensor& scale_tril,
                                           Validate validate)
    : MultivariateStudentT(df_loc_and_triangle(df, loc, scale_tril)) {
  if (validate == Validate::kNo) return;
  require_positive(kMultivariateTName, "df", this->df());
  require_finite(kMultivariateTName, "loc", this->loc());
  multivariate::require_invertible(kMultivariateTName, "scale_tril", this->scale_tril());
}

Tensor MultivariateStudentT::mean() const { return at::where(df().unsqueeze(-1) > 1, mode(), kNaN); }

Tensor MultivariateStudentT::variance() const {
  const Tensor nu = df().unsqueeze(-1);
  const Tensor otherwise = at::where(nu > 1, kInfinity, at::full_like(nu, kNaN));
  return over_batch(inflated_by_df(multivariate::sum_of_squares(scale_tril(), 1), nu, otherwise), 1);
}

Tensor MultivariateStudentT::covariance() const {
  const Tensor nu = math::unsqueeze_back(df(), 2);
  const Tensor is_infinite = (nu > 1).logical_and(math::identity_like(scale_tril()) == 1);
  const Tensor otherwise = at::where(is_infinite, kInfinity, at::full_like(nu, kNaN));
  return over_batch(inflated_by_df(multivariate::gram(scale_tril()), nu, otherwise), 2);
}

Tensor MultivariateStudentT::entropy() const {
  const Tensor half = 0.5 * df().to(at::kDouble);
  const Tensor power = half + 0.5 * size();
  return over_batch(log_normalizer() + (power * (power.digamma() - half.digamma())).type_as(df()));
}

Distribution MultivariateStudentT::marginals() const {
  return StudentT(df().unsqueeze(-1), loc(), multivariate::sum_of_squares(scale_tril(), 1).sqrt(), Validate::kNo);
}

Tensor MultivariateStudentT::log_normalizer() const {
  // In float32 the two log gammas would cancel at large df.
  const Tensor half = 0.5 * df().to(at::kDouble);
  const Tensor of_df = half.lgamma() - (half + 0.5 * size()).lgamma() + 0.5 * size() * (half.log() + math::kLogTwoPi);
  return of_df.type_as(df()) + math::triangular_log_det(scale_tril());
}

Tensor MultivariateStudentT::draw(at::IntArrayRef shape, const Generator& generator) const {
  const Tensor z = normal_noise(math::expand_front(mode(), shape), generator);
  const Tensor half = 0.5 * df();
  const Tensor stretch = half.sqrt() / math::gamma_noise(half, like(shape), generator).sqrt();
  return at::addcmul(loc(), math::matvec(scale_tril(), z), stretch.unsqueeze(-1));
}

Tensor MultivariateStudentT::log_density(const Tensor& value) const {
  const Tensor distance = multivariate::sum_of_squares(math::solve_lower(scale_tril(), value - loc()), 1);
  return at::log1p(distance / df()) * (-0.5 * (df() + size())) - log_normalizer();
}

}  // namespace credence::dist
