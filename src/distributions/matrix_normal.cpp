#include <credence/distributions/matrix_normal.h>
#include <credence/distributions/normal.h>
#include <credence/math/linear_algebra.h>

#include "distributions/multivariate.h"

namespace credence::dist {
namespace {

constexpr const char* kMatrixNormalName = "MatrixNormal";

std::vector<Tensor> loc_and_two_triangles(const Operand& loc, const Tensor& scale_row, const Tensor& scale_column) {
  const std::vector<Tensor> given = unify(kMatrixNormalName, {loc, scale_row, scale_column});
  const Shape event = {math::square_size(kMatrixNormalName, "scale_row", given[1]),
                       math::square_size(kMatrixNormalName, "scale_column", given[2])};
  return {multivariate::with_event(kMatrixNormalName, "loc", given[0], event, "scale_row", given[1]), given[1].tril(),
          given[2].tril()};
}

/// left x right'. A broadcast matrix is not copied.
Tensor multiply_both_sides(const Tensor& left, const Tensor& x, const Tensor& right) {
  return at::einsum("...ij,...jk->...ik", {left, at::einsum("...ij,...kj->...ik", {x, right})});
}

}  // namespace

MatrixNormal::MatrixNormal(const std::vector<Tensor>& parameters)
    : Parametric(kMatrixNormalName, parameters, {2, 2, 2},
                 {parameters[1].sizes().back(), parameters[2].sizes().back()}) {}

MatrixNormal::MatrixNormal(const Operand& loc, const Tensor& scale_row, const Tensor& scale_column, Validate validate)
    : MatrixNormal(loc_and_two_triangles(loc, scale_row, scale_column)) {
  if (validate == Validate::kNo) return;
  require_finite(kMatrixNormalName, "loc", this->loc());
  multivariate::require_invertible(kMatrixNormalName, "scale_row", this->scale_row());
  multivariate::require_invertible(kMatrixNormalName, "scale_column", this->scale_column());
}

Tensor MatrixNormal::variance() const {
  return over_batch(multivariate::outer(multivariate::sum_of_squares(scale_row(), 1),
                                        multivariate::sum_of_squares(scale_column(), 1)),
                    2);
}

Tensor MatrixNormal::entropy() const {
  return over_batch(log_normalizer() + 0.5 * static_cast<double>(event_shape()[0] * event_shape()[1]));
}

Distribution MatrixNormal::marginals() const { return Normal(mean(), stddev(), Validate::kNo); }

Tensor MatrixNormal::log_normalizer() const {
  const auto rows = static_cast<double>(event_shape()[0]);
  const auto columns = static_cast<double>(event_shape()[1]);
  return columns * math::triangular_log_det(scale_row()) + rows * math::triangular_log_det(scale_column()) +
         0.5 * rows * columns * math::kLogTwoPi;
}

Tensor MatrixNormal::draw(at::IntArrayRef shape, const Generator& generator) const {
  const Tensor z = normal_noise(math::expand_front(mean(), shape), generator);
  return (loc() + multiply_both_sides(scale_row(), z, scale_column())).contiguous();
}

Tensor MatrixNormal::log_density(const Tensor& value) const {
  const Tensor z = multiply_both_sides(multivariate::invert_lower(scale_row()), value - loc(),
                                       multivariate::invert_lower(scale_column()));
  return multivariate::sum_of_squares(z, 2) * -0.5 - log_normalizer();
}

}  // namespace credence::dist
