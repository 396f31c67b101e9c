#pragma once

#include <ATen/ATen.h>
#include <credence/sts/component.h>

// What the components' formulas share. Constants are made by operations, since a recording cannot see memory written.
namespace credence::sts {

/// A dense state takes its size squared at each step, so more is a mistake.
inline constexpr int64_t kMostStates = 2000;

/// [size], with a one first and then zeros.
inline Tensor first_of(int64_t size, const at::TensorOptions& options) { return at::eye(1, size, options).squeeze(0); }

/// [size, size], which moves each element of a vector one place on.
inline Tensor shift_on(int64_t size, const at::TensorOptions& options) {
  return at::eye(size + 1, options).narrow(0, 0, size).narrow(1, 1, size);
}

/// Standard deviations [...] as variances [..., 1, 1].
inline Tensor variance_matrix(const Tensor& scale) { return scale.square().unsqueeze(-1).unsqueeze(-1); }

// Padding and diag_embed() would run outside a replay's own kernels, so these three are products.
/// Vectors [..., n] as diagonal matrices.
inline Tensor diagonal_matrix(const Tensor& vector) {
  return vector.unsqueeze(-1) * at::eye(vector.sizes().back(), vector.options());
}

/// Vectors [..., n] from place `start` on among zeros [..., size].
inline Tensor placed(const Tensor& vector, int64_t start, int64_t size) {
  const int64_t own = vector.sizes().back();
  return own == size ? vector : vector.matmul(at::eye(size, vector.options()).narrow(0, start, own));
}

/// The same for a block on the diagonal of [..., size, size].
inline Tensor placed_block(const Tensor& matrix, int64_t start, int64_t size) {
  const int64_t own = matrix.sizes().back();
  if (own == size) return matrix;
  const Tensor rows = at::eye(size, matrix.options()).narrow(0, start, own);
  return rows.mT().matmul(matrix.matmul(rows));
}

/// Of the values along `dim` that are not NaN.
inline Tensor root_mean_square(const Tensor& x, int64_t dim) { return x.square().nanmean(dim).sqrt(); }
inline Tensor deviation(const Tensor& x, int64_t dim) {
  return root_mean_square(x - x.nanmean(dim, /*keepdim=*/true), dim);
}

/// Whether a spread is more than the rounding of numbers of that size. NaN is not.
inline Tensor is_spread(const Tensor& spread, const Tensor& size) { return spread > 1e-12 * size; }

/// The states of a smooth season whose harmonics a plain season, or an earlier smooth one, has too. The data could
/// never tell their starts apart, so these start at zero and are not diffuse, which leaves the sum as it was.
std::vector<int64_t> repeated_states(const Components& components, size_t index);

/// How large an intercept may be, [...]. It must also make up for each regressor that is far from zero, such as a year.
Tensor intercept_size(const Units& units);

/// Of a series [..., steps] and its regressors, if any.
Units units_of(const Tensor& series, const Tensor& regressors);

}  // namespace credence::sts
