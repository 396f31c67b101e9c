#include <credence/distributions/wishart_tril.h>
#include <credence/math/linear_algebra.h>

#include "distributions/multivariate.h"
#include "distributions/widening.h"

namespace credence::dist {

Tensor WishartTriL::mean() const { return math::unsqueeze_back(df(), 2) * multivariate::gram(scale_tril()); }

Tensor WishartTriL::variance() const {
  const Tensor scale = multivariate::gram(scale_tril());
  const Tensor diagonal = multivariate::diagonal(scale);
  return math::unsqueeze_back(df(), 2) * (scale.square() + multivariate::outer(diagonal, diagonal));
}

Tensor WishartTriL::mode() const {
  const Tensor excess = math::unsqueeze_back(df(), 2) - (size() + 1);
  return at::where(excess >= 0, excess * multivariate::gram(scale_tril()), kNaN);
}

Tensor WishartTriL::entropy() const {
  if (needs_float64(df())) return in_float64(*this).entropy().type_as(df());
  const Tensor mean_log_det =
      half_dfs().digamma().sum(-1) + size() * std::numbers::ln2 + 2 * math::triangular_log_det(scale_tril());
  return log_normalizer() - 0.5 * (df() - (size() + 1)) * mean_log_det + 0.5 * size() * df();
}

Tensor WishartTriL::log_normalizer() const {
  return df() * (0.5 * size() * std::numbers::ln2 + math::triangular_log_det(scale_tril())) + log_multivariate_gamma();
}

Tensor WishartTriL::draw_factor(at::IntArrayRef shape, const Generator& generator) const {
  return scale_tril().matmul(triangle_noise(half_dfs(), shape, generator));
}

Tensor WishartTriL::log_density_at_factor(const Tensor& factor) const {
  if (needs_float64(df()))
    return in_float64(*this).as<WishartTriL>().log_density_at_factor(factor.to(at::kDouble)).type_as(df());
  const Tensor trace = multivariate::sum_of_squares(multivariate::invert_lower(scale_tril()).matmul(factor), 2);
  return (df() - (size() + 1)) * math::triangular_log_det(factor) - 0.5 * trace - log_normalizer();
}

}  // namespace credence::dist
