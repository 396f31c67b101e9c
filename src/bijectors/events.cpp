#include "bijectors/events.h"

#include <ATen/ATen.h>
#include <credence/core/error.h>
#include <credence/math/functions.h>
#include <credence/replay/primitives.h>

#include <cmath>
#include <limits>

namespace credence::bijectors::events {
namespace {

// Wide enough in float64 for values that were once float32.
double slack(const Tensor& x) { return x.scalar_type() == at::kDouble ? 1e-5 : 1e-4; }

Tensor is_one(const Tensor& x) { return (x - 1).abs() <= slack(x); }

Tensor is_symmetric(const Tensor& matrix) {
  const Tensor root = diagonal_of(matrix).sqrt();
  return ((matrix - matrix.mT()).abs() <= slack(matrix) * root.unsqueeze(-1) * root.unsqueeze(-2)).flatten(-2).all(-1);
}

}  // namespace

int64_t triangle_size(std::string_view owner, const Tensor& x, int64_t offset) {
  const int64_t count = x.dim() == 0 ? 0 : x.sizes().back();
  const auto rows = static_cast<int64_t>(std::sqrt(static_cast<double>(2 * count)));
  require(x.dim() > 0 && rows > offset && rows * (rows + 1) == 2 * count,
          "{}: x has shape {}; its last size must be d (d {} 1) / 2 for some d", owner, x.sizes(),
          offset == 0 ? '+' : '-');
  return rows - offset;
}

Tensor nan_unless(const Tensor& valid, const Tensor& x, int64_t rank) {
  return at::where(math::unsqueeze_back(valid, rank), x, std::numeric_limits<double>::quiet_NaN());
}

Tensor zero_per_event(const Tensor& x, int64_t rank) {
  Tensor corner = x.detach();
  for (int64_t i = 0; i < rank; ++i) corner = corner.sizes().back() == 0 ? corner.sum(-1) : corner.select(-1, 0);
  return at::zeros_like(corner);
}

Tensor ramp(double first, double step, const Tensor& like) {
  return at::arange(like.sizes().back(), like.options()) * step + first;
}

Tensor append_zero(const Tensor& x) { return at::cat({x, zero_per_event(x, 1).unsqueeze(-1)}, -1); }

Tensor sums_before(const Tensor& x) {
  if (x.sizes().back() == 0) return x;
  return at::cat({zero_per_event(x, 1).unsqueeze(-1), x.slice(-1, 0, -1).cumsum(-1)}, -1);
}

Tensor sums_after(const Tensor& x) { return sums_before(x.flip(-1)).flip(-1); }

Tensor diagonal_of(const Tensor& matrix) { return matrix.diagonal(0, -2, -1); }

Tensor fill_lower(const Tensor& x, int64_t size, int64_t offset) {
  if (x.sizes().back() == 0) return append_zero(x).unsqueeze(-1);
  // Each row reads on past its end, and tril() clears that.
  const Tensor counting = at::arange(size, x.options().dtype(at::kLong));
  const Tensor row_starts = at::floor_divide(counting * (counting + (1 + 2 * offset)), 2);
  const Tensor positions = (row_starts.unsqueeze(1) + counting).clamp_max(x.sizes().back() - 1);
  return x.index_select(-1, positions.flatten()).unflatten(-1, {size, size}).tril(offset);
}

Tensor lower_entries(const Tensor& matrix, int64_t offset) {
  const int64_t size = matrix.sizes().back();
  const Tensor indices = at::tril_indices(size, size, offset, matrix.options().dtype(at::kLong));
  return matrix.flatten(-2).index_select(-1, indices[0] * size + indices[1]);
}

Tensor is_simplex(const Tensor& y) { return (y.detach().amin(-1) >= 0).logical_and(is_one(y.detach().sum(-1))); }

Tensor is_lower(const Tensor& matrix) { return matrix.detach().triu(1).abs().sum({-2, -1}) == 0; }

Tensor is_cholesky(const Tensor& matrix) {
  return is_lower(matrix).logical_and(diagonal_of(matrix.detach()).amin(-1) >= 0);
}

Tensor is_correlation_cholesky(const Tensor& matrix) {
  return is_cholesky(matrix).logical_and(is_one(matrix.detach().square().sum(-1)).all(-1));
}

Tensor has_unit_diagonal(const Tensor& matrix) { return is_one(diagonal_of(matrix.detach())).all(-1); }

Tensor cholesky_or_nan(const Tensor& matrix) {
  const auto [factor, error] = at::linalg_cholesky_ex(matrix);
  const Tensor valid = is_symmetric(matrix.detach()).logical_and(error == 0);
  if (replay::holds(valid)) return factor;
  // A failed factor would put NaN in the gradient, so the identity stands in.
  const Tensor safe = at::where(math::unsqueeze_back(valid, 2), matrix, math::identity_like(matrix));
  return nan_unless(valid, std::get<0>(at::linalg_cholesky_ex(safe)), 2);
}

}  // namespace credence::bijectors::events
