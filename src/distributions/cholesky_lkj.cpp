#include <credence/bijectors/correlation_cholesky.h>
#include <credence/distributions/cholesky_lkj.h>
#include <credence/replay/primitives.h>

#include "distributions/multivariate.h"

namespace credence::dist {

Support CholeskyLKJ::support() const {
  return {"correlation Cholesky factors", bijectors::CorrelationCholesky(), Operand(-1).tensor(), Operand(1).tensor()};
}

Tensor CholeskyLKJ::mean_diagonal() const {
  const Tensor shapes = row_shapes();
  const Tensor each = (shapes + 0.5).lgamma() - shapes.lgamma();
  return (each - each.slice(-1, 0, 1)).exp();
}

Tensor CholeskyLKJ::mean() const { return at::diag_embed(mean_diagonal().type_as(concentration())); }

Tensor CholeskyLKJ::variance() const {
  const Tensor shapes = row_shapes();
  const Tensor of_diagonal = (shapes / shapes.slice(-1, 0, 1) - mean_diagonal().square()).clamp_min(0);
  return at::diag_embed(of_diagonal.type_as(concentration())) + (1 - identity()).tril() * element_variance();
}

Tensor CholeskyLKJ::entropy() const {
  return log_normalizer() - ((row_shapes() - 1) * mean_log_squares()).sum(-1).type_as(concentration());
}

Tensor CholeskyLKJ::log_density(const Tensor& value) const {
  const Tensor x = value.detach();
  const Tensor squares = multivariate::sum_of_squares(x, 1);
  // For many small matrices a mask is quicker than triu.
  const Tensor above = x * at::ones(event_shape(), x.options()).triu_(1);
  const Tensor powers = (2 * (row_shapes() - 1)).type_as(concentration());
  const double slack = multivariate::slack(x);
  if (const Tensor diagonal = multivariate::diagonal(value).contiguous();
      replay::surely_between(squares, 1 - slack, 1 + slack) &&
      replay::surely_between(above, -slack * slack, slack * slack) && replay::surely_between(diagonal, 0, kInfinity)) {
    return (powers * diagonal.log()).sum(-1) - log_normalizer();
  }
  const Tensor row_error = (squares - 1).abs() + x.triu(1).abs().sum(-1);
  const Tensor is_off = (row_error.amax(-1) > 2 * slack).logical_or(multivariate::diagonal(x).amin(-1) < 0);
  const auto formula = [&](const Tensor& diagonal) {
    return multivariate::weighted_log(powers, diagonal).sum(-1) - log_normalizer();
  };
  // The formula reads only the diagonal, so a NaN elsewhere has to be passed on.
  const Tensor diagonal = at::where(row_error.isnan(), kNaN, multivariate::diagonal(value));
  return where_inside(is_off.logical_not(), diagonal, 1, formula, -kInfinity, 1);
}

}  // namespace credence::dist
