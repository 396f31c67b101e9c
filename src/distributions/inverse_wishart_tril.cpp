#include <credence/distributions/inverse_wishart_tril.h>
#include <credence/math/linear_algebra.h>

#include "distributions/multivariate.h"
#include "distributions/widening.h"

namespace credence::dist {

Tensor InverseWishartTriL::mean() const {
  const Tensor excess = math::unsqueeze_back(df(), 2) - (size() + 1);
  const Tensor exists = excess > 0;
  // Off the diagonal both tails are heavy, so the mean is undefined rather than infinite.
  const Tensor otherwise = at::where(math::identity_like(scale_tril()) == 1, kInfinity, at::full_like(excess, kNaN));
  return at::where(exists, multivariate::gram(scale_tril()) / at::where(exists, excess, 1), otherwise);
}

Tensor InverseWishartTriL::variance() const {
  const Tensor excess = math::unsqueeze_back(df(), 2) - (size() + 1);
  const Tensor exists = excess > 2;
  const Tensor m = at::where(exists, excess, 3);
  const Tensor scale = multivariate::gram(scale_tril());
  const Tensor diagonal = multivariate::diagonal(scale);
  const Tensor top = (m + 2) * scale.square() + m * multivariate::outer(diagonal, diagonal);
  return at::where(exists, top / ((m + 1) * m.square() * (m - 2)),
                   at::where(excess > 0, kInfinity, at::full_like(excess, kNaN)));
}

Tensor InverseWishartTriL::mode() const {
  return multivariate::gram(scale_tril()) / (math::unsqueeze_back(df(), 2) + (size() + 1));
}

Tensor InverseWishartTriL::entropy() const {
  if (needs_float64(df())) return in_float64(*this).entropy().type_as(df());
  const Tensor mean_log_det =
      2 * math::triangular_log_det(scale_tril()) - half_dfs().digamma().sum(-1) - size() * std::numbers::ln2;
  return log_normalizer() + 0.5 * (df() + (size() + 1)) * mean_log_det + 0.5 * size() * df();
}

Tensor InverseWishartTriL::log_normalizer() const {
  return df() * (0.5 * size() * std::numbers::ln2 - math::triangular_log_det(scale_tril())) + log_multivariate_gamma();
}

// With the degrees of freedom in reverse order, A' A is a standard Wishart draw, and L inv(A) is lower triangular.
Tensor InverseWishartTriL::draw_factor(at::IntArrayRef shape, const Generator& generator) const {
  return at::linalg_solve_triangular(triangle_noise(half_dfs().flip(-1), shape, generator), scale_tril(),
                                     /*upper=*/false, /*left=*/false);
}

Tensor InverseWishartTriL::log_density_at_factor(const Tensor& factor) const {
  if (needs_float64(df()))
    return in_float64(*this).as<InverseWishartTriL>().log_density_at_factor(factor.to(at::kDouble)).type_as(df());
  const Tensor trace =
      multivariate::sum_of_squares(at::linalg_solve_triangular(factor, scale_tril(), /*upper=*/false), 2);
  return -(df() + (size() + 1)) * math::triangular_log_det(factor) - 0.5 * trace - log_normalizer();
}

}  // namespace credence::dist
