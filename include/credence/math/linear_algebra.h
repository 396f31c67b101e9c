#pragma once

#include <credence/core/tensor.h>

#include <string_view>

namespace credence::math {

/// The d of vectors [..., d], which is refused below `least`, and of matrices [..., d, d]. Any other shape is refused.
int64_t vector_size(std::string_view owner, std::string_view name, const Tensor& vector, int64_t least = 1);
int64_t square_size(std::string_view owner, std::string_view name, const Tensor& matrix, int64_t least = 1);

/// The identity [d, d], for a tensor [..., d].
Tensor identity_like(const Tensor& x);

/// The lower factor of matrix + jitter I, where `jitter` is a scalar tensor. After a failure the jitter grows
/// tenfold, at most six times; then NumericalError is thrown.
Tensor jittered_cholesky(const Tensor& matrix, const Tensor& jitter);

/// log |det| of triangular matrices [..., d, d].
Tensor triangular_log_det(const Tensor& triangle);

/// The x that solves lower x = b, for matrices [..., d, d] and vectors [..., d] that broadcast.
Tensor solve_lower(const Tensor& lower, const Tensor& b);

/// Matrices [..., m, d] times vectors [..., d]. A broadcast matrix is not copied.
Tensor matvec(const Tensor& matrix, const Tensor& vector);

/// Squared distances [..., n, m] between the rows of a [..., n, d] and b [..., m, d], without cancellation.
Tensor squared_distances(const Tensor& a, const Tensor& b);

}  // namespace credence::math
