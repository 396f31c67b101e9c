#include <ATen/ATen.h>
#include <credence/bijectors/cholesky_outer_product.h>
#include <credence/bijectors/cholesky_to_inv_cholesky.h>
#include <credence/bijectors/correlation_cholesky.h>

#include <numbers>

#include "bijectors/events.h"
#include "bijectors/formulas.h"

namespace credence::bijectors {
namespace {

/// The sum over i of (first + step i) log L_ii, with i from 0.
Tensor weighted_log_diagonal(const Tensor& factor, double first, double step) {
  return (events::diagonal_of(factor).log() * events::ramp(first, step, factor)).sum(-1);
}

// A row with i free entries is a point of a hemisphere, whose projection has determinant L_ii^(i + 2).
Tensor unit_rows_log_det(const Tensor& factor) { return weighted_log_diagonal(factor, 2, 1); }

// Entry (i, j) of L L' has slope L_jj in L_ij, and column j has d - 1 - j entries below the diagonal. The last has
// none, and is left out so that a singular factor gives no 0 log 0.
Tensor below_diagonal_log_det(const Tensor& factor) {
  const Tensor leading = factor.slice(-1, 0, -1).slice(-2, 0, -1);
  return weighted_log_diagonal(leading, static_cast<double>(leading.sizes().back()), -1);
}

// The diagonal adds a slope of 2 L_jj.
Tensor outer_product_log_det(const Tensor& factor) {
  const auto size = static_cast<double>(factor.sizes().back());
  return weighted_log_diagonal(factor, size, -1) + size * std::numbers::ln2;
}

}  // namespace

Tensor CorrelationCholesky::forward(const Tensor& x) const {
  const Tensor below = events::fill_lower(x, events::triangle_size(name(), x, -1), -1);
  const Tensor rows = below + math::identity_like(below);
  return rows / (rows * rows).sum(-1, /*keepdim=*/true).sqrt();
}

Tensor CorrelationCholesky::inverse(const Tensor& y) const {
  math::square_size(name(), "y", y, 0);
  const Tensor x = events::lower_entries(y / events::diagonal_of(y).unsqueeze(-1), -1);
  return events::nan_unless(events::is_correlation_cholesky(y), x, 1);
}

Mapped CorrelationCholesky::forward_and_log_det(const Tensor& x) const {
  const Tensor y = forward(x);
  return {y, unit_rows_log_det(y)};
}

Mapped CorrelationCholesky::inverse_and_log_det(const Tensor& y) const { return {inverse(y), -unit_rows_log_det(y)}; }

Tensor TanhCorrelationCholesky::forward(const Tensor& x) const { return forward_and_log_det(x).value; }

Tensor TanhCorrelationCholesky::inverse(const Tensor& y) const {
  math::square_size(name(), "y", y, 0);
  const Tensor rest = events::lower_entries(events::sums_after(y * y), -1).sqrt();
  return events::nan_unless(events::is_correlation_cholesky(y), (events::lower_entries(y, -1) / rest).asinh(), 1);
}

Mapped TanhCorrelationCholesky::forward_and_log_det(const Tensor& x) const {
  const Tensor below = events::fill_lower(x, events::triangle_size(name(), x, -1), -1);
  const Tensor log_sech = -log_cosh(below).tril(-1);
  const Tensor log_length = events::sums_before(log_sech);
  return {(below.tanh() + math::identity_like(below)) * log_length.exp(),
          (2 * log_sech + log_length.tril(-1)).sum({-2, -1})};
}

Tensor CholeskyToCorrelation::forward(const Tensor& x) const {
  math::square_size(name(), "x", x, 0);
  // Built from one triangle, so that symmetry and the unit diagonal are exact.
  const Tensor lower = x.tril();
  const Tensor below = lower.matmul(lower.mT()).tril(-1);
  return events::nan_unless(events::is_correlation_cholesky(x), below + below.mT() + math::identity_like(x), 2);
}

Tensor CholeskyToCorrelation::inverse(const Tensor& y) const {
  math::square_size(name(), "y", y, 0);
  return events::nan_unless(events::has_unit_diagonal(y), events::cholesky_or_nan(y), 2);
}

Mapped CholeskyToCorrelation::forward_and_log_det(const Tensor& x) const {
  return {forward(x), below_diagonal_log_det(x)};
}

Mapped CholeskyToCorrelation::inverse_and_log_det(const Tensor& y) const {
  const Tensor x = inverse(y);
  return {x, -below_diagonal_log_det(x)};
}

Tensor CholeskyOuterProduct::forward(const Tensor& x) const {
  math::square_size(name(), "x", x, 0);
  const Tensor lower = x.tril();
  return events::nan_unless(events::is_cholesky(x), lower.matmul(lower.mT()), 2);
}

Tensor CholeskyOuterProduct::inverse(const Tensor& y) const {
  math::square_size(name(), "y", y, 0);
  return events::cholesky_or_nan(y);
}

Mapped CholeskyOuterProduct::forward_and_log_det(const Tensor& x) const {
  return {forward(x), outer_product_log_det(x)};
}

Mapped CholeskyOuterProduct::inverse_and_log_det(const Tensor& y) const {
  const Tensor x = inverse(y);
  return {x, -outer_product_log_det(x)};
}

// With inv(L) = Q R, the inverse of L L' is R' R. Factorising that product instead would square the condition number.
Tensor CholeskyToInvCholesky::forward(const Tensor& x) const {
  math::square_size(name(), "x", x, 0);
  const Tensor inverse = at::linalg_solve_triangular(x, math::identity_like(x), /*upper=*/false);
  const Tensor lower = std::get<1>(at::linalg_qr(inverse)).mT();
  return events::nan_unless(events::is_cholesky(x), lower * events::diagonal_of(lower.detach()).sign().unsqueeze(-2),
                            2);
}

// Inverting a symmetric matrix A has determinant det(A)^-(d + 1).
Mapped CholeskyToInvCholesky::forward_and_log_det(const Tensor& x) const {
  const Tensor y = forward(x);
  const auto size = static_cast<double>(x.sizes().back());
  return {y, outer_product_log_det(x) - weighted_log_diagonal(x, 2 * (size + 1), 0) - outer_product_log_det(y)};
}

}  // namespace credence::bijectors
