#include <credence/bijectors/chain.h>
#include <credence/bijectors/correlation_cholesky.h>
#include <credence/distributions/lkj.h>
#include <credence/math/linear_algebra.h>

#include "distributions/multivariate.h"

namespace credence::dist {

Support LKJ::support() const {
  return {"correlation matrices",
          bijectors::Chain({bijectors::CholeskyToCorrelation(), bijectors::CorrelationCholesky()}),
          Operand(-1).tensor(), Operand(1).tensor()};
}

Tensor LKJ::entropy() const {
  return log_normalizer() - (concentration() - 1) * mean_log_squares().sum(-1).type_as(concentration());
}

// Rounding must leave the diagonal at one, and the rest within the bounds.
Tensor LKJ::matrix_of(const Tensor& factor) const {
  return at::where(identity() == 1, 1, multivariate::gram(factor).clamp(-1, 1));
}

Tensor LKJ::log_density_at_factor(const Tensor& factor) const {
  return 2 * (concentration() - 1) * math::triangular_log_det(factor) - log_normalizer();
}

Tensor LKJ::draw(at::IntArrayRef shape, const Generator& generator) const {
  return matrix_of(draw_factor(shape, generator));
}

// At small concentrations a draw can round to a singular matrix, while its factor still gives the density.
Draw LKJ::draw_with_density(at::IntArrayRef shape, const Generator& generator) const {
  const Tensor factor = draw_factor(shape, generator);
  return {matrix_of(factor), log_density_at_factor(factor)};
}

Tensor LKJ::log_density(const Tensor& value) const {
  const Tensor has_unit_diagonal =
      (multivariate::diagonal(value.detach()) - 1).abs().amax(-1) <= multivariate::slack(value);
  return multivariate::where_positive_definite(value, has_unit_diagonal,
                                               [&](const Tensor& factor) { return log_density_at_factor(factor); });
}

}  // namespace credence::dist
