#pragma once

#include <credence/distributions/parametric.h>
#include <credence/math/linear_algebra.h>

// Checks and formulas that the families of vectors and matrices share.
namespace credence::dist::multivariate {

inline constexpr double kLogPi = 1.1447298858494001741;

/// How far rounding may take a point off a simplex or a sphere, or a matrix from symmetry.
inline double slack(const Tensor& x) { return x.scalar_type() == at::kDouble ? 1e-6 : 1e-4; }

/// `value`, ending in the shape `event` that the argument `other` has set. A single number is repeated.
Tensor with_event(std::string_view owner, std::string_view name, const Tensor& value, const Shape& event,
                  std::string_view other_name, const Tensor& other);

void require_not_negative(std::string_view owner, std::string_view name, const Tensor& value);
/// Of triangular matrices.
void require_invertible(std::string_view owner, std::string_view name, const Tensor& triangle);
void require_symmetric(std::string_view owner, std::string_view name, const Tensor& matrix);

inline Tensor diagonal(const Tensor& matrix) { return matrix.diagonal(0, -2, -1); }
inline Tensor outer(const Tensor& a, const Tensor& b) { return a.unsqueeze(-1) * b.unsqueeze(-2); }
inline Tensor gram(const Tensor& factor) { return factor.matmul(factor.mT()); }
/// Over the last `rank` dimensions.
inline Tensor sum_of_squares(const Tensor& x, int64_t rank) { return math::sum_last(x * x, rank); }
inline Tensor invert_lower(const Tensor& lower) {
  return at::linalg_solve_triangular(lower, math::identity_like(lower), /*upper=*/false);
}

/// weight log x, which is zero where both are.
Tensor weighted_log(const Tensor& weight, const Tensor& x);

/// formula(lower Cholesky factor of x) where x is symmetric, positive definite and `allowed`, which may be undefined.
/// Elsewhere it is -inf, or NaN where x has a NaN.
Tensor where_positive_definite(const Tensor& x, const Tensor& allowed,
                               const std::function<Tensor(const Tensor&)>& formula);

/// Bartlett's lower triangles [..., d, d], for `like` [..., d]: standard normal below the diagonal, and on it the
/// roots of chi-squared draws with 2 half_df [..., d] degrees of freedom.
Tensor bartlett_noise(const Tensor& half_df, const Tensor& like, const Generator& generator);

/// formula(x) where x is a unit vector, and -inf elsewhere.
Tensor where_on_sphere(const Tensor& x, const std::function<Tensor(const Tensor&)>& formula);
/// Uniform unit vectors along the last dimension of `like`.
Tensor direction_noise(const Tensor& like, const Generator& generator);
/// Of the unit sphere in that many dimensions.
double log_sphere_area(int64_t dimension);
Support sphere_support();

}  // namespace credence::dist::multivariate
