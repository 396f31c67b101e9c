#pragma once

#include <credence/bijectors/pure_transform.h>

namespace credence::bijectors {

/// The Cholesky factor [..., d, d] of a matrix to that of its inverse. The log-determinant is that of the lower
/// triangles.
class CholeskyToInvCholesky final : public PureTransform {
 public:
  CholeskyToInvCholesky() : PureTransform("CholeskyToInvCholesky", 2, 2) {}

  [[nodiscard]] Tensor forward(const Tensor& x) const override;
  [[nodiscard]] Tensor inverse(const Tensor& y) const override { return forward(y); }
  [[nodiscard]] Mapped forward_and_log_det(const Tensor& x) const override;
  [[nodiscard]] Mapped inverse_and_log_det(const Tensor& y) const override { return forward_and_log_det(y); }
};

}  // namespace credence::bijectors
