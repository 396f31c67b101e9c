#include <ATen/ATen.h>
#include <credence/core/error.h>
#include <credence/math/linear_algebra.h>
#include <credence/replay/primitives.h>

namespace credence::math {

int64_t vector_size(std::string_view owner, std::string_view name, const Tensor& vector, int64_t least) {
  require(vector.dim() >= 1 && vector.sizes().back() >= least,
          "{}: {} has shape {}; it must be [..., d] with d at least {}", owner, name, vector.sizes(), least);
  return vector.sizes().back();
}

int64_t square_size(std::string_view owner, std::string_view name, const Tensor& matrix, int64_t least) {
  const at::IntArrayRef shape = matrix.sizes();
  require(shape.size() >= 2 && shape.back() == shape[shape.size() - 2] && shape.back() >= least,
          "{}: {} has shape {}; it must be square, [..., d, d], with d at least {}", owner, name, shape, least);
  return shape.back();
}

Tensor identity_like(const Tensor& x) { return at::eye(x.sizes().back(), x.options()); }

Tensor jittered_cholesky(const Tensor& matrix, const Tensor& jitter) {
  constexpr int kRetries = 6;
  const Tensor identity = identity_like(matrix);
  Tensor amount = jitter;
  for (int retry = 0;; ++retry, amount = amount * 10) {
    auto [factor, error] = at::linalg_cholesky_ex(matrix + amount * identity);
    if (replay::holds(error == 0)) return factor;
    if (retry < kRetries) continue;
    throw NumericalError(fmt::format("the Cholesky factorisation failed, even with a jitter of {:g}: the matrix {}",
                                     amount.item<double>(),
                                     replay::holds(matrix.isfinite()) ? "is not positive definite" : "is not finite"));
  }
}

Tensor triangular_log_det(const Tensor& triangle) { return triangle.diagonal(0, -2, -1).abs().log().sum(-1); }

Tensor solve_lower(const Tensor& lower, const Tensor& b) {
  // Where many vectors share each matrix, one inverse and a product beat a solve for each vector.
  if (b.numel() <= lower.numel()) return at::linalg_solve_triangular(lower, b.unsqueeze(-1), false).squeeze(-1);
  return matvec(at::linalg_solve_triangular(lower, identity_like(lower), false), b);
}

Tensor matvec(const Tensor& matrix, const Tensor& vector) { return at::einsum("...ij,...j->...i", {matrix, vector}); }

Tensor squared_distances(const Tensor& a, const Tensor& b) {
  constexpr int64_t kMostDirectColumns = 4;
  if (a.sizes().back() <= kMostDirectColumns) {
    // Columns lead, so that ATen's loops run along the rows of b.
    const Tensor columns = a.mT().contiguous();
    return (columns.unsqueeze(-1) - (a.is_same(b) ? columns : b.mT().contiguous()).unsqueeze(-2)).square().sum(-3);
  }
  // |a|^2 + |b|^2 - 2 a.b needs no [n, m, d] tensor, but cancels. Centring and float64 make that harmless.
  const Tensor wide = a.to(at::kDouble);
  const Tensor centre = wide.detach().mean(-2, true);
  const Tensor left = wide - centre;
  if (a.is_same(b)) {
    // Norms that come from the same product leave exact zeros on the diagonal.
    const Tensor products = left.matmul(left.mT());
    const Tensor gaps = products.diagonal(0, -2, -1).unsqueeze(-1) - products;
    return (gaps + gaps.mT()).relu().type_as(a);
  }
  const Tensor right = b.to(at::kDouble) - centre;
  const Tensor products = (-2 * left).matmul(right.mT());
  return (products + left.square().sum(-1, true) + right.square().sum(-1).unsqueeze(-2)).relu().type_as(a);
}

}  // namespace credence::math
