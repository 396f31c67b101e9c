#pragma once

#include <credence/core/tensor.h>
#include <credence/math/linear_algebra.h>

#include <string_view>

// Checking, masking and rearranging the vectors and matrices that bijectors act on.
namespace credence::bijectors::events {

/// The d for which x is a vector of the entries of a d by d triangle, with its diagonal (offset 0) or without (-1).
int64_t triangle_size(std::string_view owner, const Tensor& x, int64_t offset);

/// `x`, with NaN for each event of `rank` dimensions that is not `valid`.
Tensor nan_unless(const Tensor& valid, const Tensor& x, int64_t rank = 0);
/// A zero for each event of `rank` dimensions.
Tensor zero_per_event(const Tensor& x, int64_t rank);
/// first, first + step, ..., one for each position in the last dimension of `like`.
Tensor ramp(double first, double step, const Tensor& like);
Tensor append_zero(const Tensor& x);
/// The sums of the elements before each, or after each, along the last dimension.
Tensor sums_before(const Tensor& x);
Tensor sums_after(const Tensor& x);

Tensor diagonal_of(const Tensor& matrix);
/// The vectors x as the lower triangles of matrices, row by row, and back. `offset` is that of tril().
Tensor fill_lower(const Tensor& x, int64_t size, int64_t offset);
Tensor lower_entries(const Tensor& matrix, int64_t offset);

// One answer for each event. Boundaries count as inside.
Tensor is_simplex(const Tensor& y);
Tensor is_lower(const Tensor& matrix);
Tensor is_cholesky(const Tensor& matrix);
Tensor is_correlation_cholesky(const Tensor& matrix);
Tensor has_unit_diagonal(const Tensor& matrix);

/// The lower Cholesky factor, or NaN where the matrix is not symmetric and positive definite.
Tensor cholesky_or_nan(const Tensor& matrix);

}  // namespace credence::bijectors::events
