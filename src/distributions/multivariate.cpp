#include "distributions/multivariate.h"

#include <credence/math/special.h>

#include <boost/math/special_functions/gamma.hpp>

namespace credence::dist::multivariate {
namespace {

/// Elementwise, on the scale of the diagonal entries in an element's row and column.
Tensor equals_transpose(const Tensor& matrix) {
  const Tensor x = matrix.detach();
  const Tensor root = (multivariate::diagonal(x).abs() * slack(x)).sqrt();
  return (x - x.mT()).abs() <= multivariate::outer(root, root);
}

}  // namespace

Tensor with_event(std::string_view owner, std::string_view name, const Tensor& value, const Shape& event,
                  std::string_view other_name, const Tensor& other) {
  if (value.dim() == 0) return value.expand(event);
  const at::IntArrayRef shape = value.sizes();
  require(shape.size() >= event.size() && shape.slice(shape.size() - event.size()) == at::IntArrayRef(event),
          "{0}: {1} has shape {2} and {3} {4}; {1} must be a single number or end in {5}", owner, name, shape,
          other_name, other.sizes(), event);
  return value;
}

void require_not_negative(std::string_view owner, std::string_view name, const Tensor& value) {
  require_all((value >= 0).logical_and(value < kInfinity), owner, name, value, "it must be finite and not negative");
}

void require_invertible(std::string_view owner, std::string_view name, const Tensor& triangle) {
  require_finite(owner, name, triangle);
  const Tensor entries = multivariate::diagonal(triangle);
  require_all(entries != 0, owner, fmt::format("the diagonal of {}", name), entries, "it must not be zero");
}

void require_symmetric(std::string_view owner, std::string_view name, const Tensor& matrix) {
  require_finite(owner, name, matrix);
  require_all(equals_transpose(matrix), owner, name, matrix, "the matrix must be symmetric");
}

Tensor weighted_log(const Tensor& weight, const Tensor& x) {
  const auto log = [](const Tensor& t) { return t.log(); };
  return weight * where_inside((x != 0).logical_or(weight != 0), x, 1, log, 0);
}

Tensor where_positive_definite(const Tensor& x, const Tensor& allowed,
                               const std::function<Tensor(const Tensor&)>& formula) {
  const auto [factor, error] = at::linalg_cholesky_ex(x);
  Tensor inside = equals_transpose(x).flatten(-2).all(-1).logical_and(error == 0);
  if (allowed.defined()) inside = inside.logical_and(allowed);
  const Tensor largest = x.detach().flatten(-2).amax(-1);
  const Tensor outside = at::where(largest.isnan(), largest, -kInfinity);
  const auto of_matrix = [&](const Tensor& matrix) {
    return formula(matrix.is_same(x) ? factor : std::get<0>(at::linalg_cholesky_ex(matrix)));
  };
  return where_inside(inside, x, math::identity_like(x), of_matrix, outside, 2);
}

Tensor bartlett_noise(const Tensor& half_df, const Tensor& like, const Generator& generator) {
  const Tensor roots = (2 * math::gamma_noise(half_df, like, generator)).sqrt().unsqueeze(-1);
  const Tensor identity = math::identity_like(like);
  const Tensor square = at::broadcast_tensors({roots, identity}).front();
  return at::addcmul(normal_noise(square, generator).tril(-1), roots, identity);
}

Tensor where_on_sphere(const Tensor& x, const std::function<Tensor(const Tensor&)>& formula) {
  const Tensor is_off = (sum_of_squares(x.detach(), 1) - 1).abs() > 2 * slack(x);  // false for NaN
  // Any point that is not opposite a unit vector can stand in.
  return where_inside(is_off.logical_not(), x, 0, formula, -kInfinity, 1);
}

Tensor direction_noise(const Tensor& like, const Generator& generator) {
  // The shift is lost in rounding unless a draw is zero, which would have no direction.
  const Tensor z = normal_noise(like, generator) + 1e-18;
  return z / sum_of_squares(z, 1).sqrt().unsqueeze(-1);
}

double log_sphere_area(int64_t dimension) {
  const double half = 0.5 * static_cast<double>(dimension);
  return std::numbers::ln2 + (half * kLogPi) - boost::math::lgamma(half);
}

Support sphere_support() { return {"unit sphere", std::nullopt, Operand(-1).tensor(), Operand(1).tensor()}; }

}  // namespace credence::dist::multivariate
