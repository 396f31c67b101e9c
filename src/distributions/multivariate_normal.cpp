#include <credence/distributions/multivariate_normal.h>
#include <credence/distributions/normal.h>

#include "distributions/multivariate.h"

namespace credence::dist {

Tensor MultivariateNormal::variance() const {
  const auto [diagonal, factor] = covariance_parts();
  if (!factor.defined()) return over_batch(diagonal, 1);
  const Tensor of_factor = multivariate::sum_of_squares(factor, 1);
  return over_batch(diagonal.defined() ? diagonal + of_factor : of_factor, 1);
}

Tensor MultivariateNormal::covariance() const {
  const auto [diagonal, factor] = covariance_parts();
  if (!factor.defined()) return over_batch(at::diag_embed(diagonal), 2);
  const Tensor of_factor = multivariate::gram(factor);
  return over_batch(diagonal.defined() ? at::diag_embed(diagonal) + of_factor : of_factor, 2);
}

Tensor MultivariateNormal::entropy() const {
  return over_batch(half_log_det() + 0.5 * (1 + math::kLogTwoPi) * static_cast<double>(event_shape().front()));
}

Distribution MultivariateNormal::marginals() const { return Normal(mean(), stddev(), Validate::kNo); }

Tensor MultivariateNormal::log_density(const Tensor& value) const {
  const Tensor distance = squared_distance(value - loc());
  return log_density_from(distance, half_log_det());
}

Tensor MultivariateNormal::log_density_from(const Tensor& squared_distance, const Tensor& half_log_det) const {
  const double constant = 0.5 * math::kLogTwoPi * static_cast<double>(event_shape().front());
  return squared_distance * -0.5 - (half_log_det + constant);
}

}  // namespace credence::dist
