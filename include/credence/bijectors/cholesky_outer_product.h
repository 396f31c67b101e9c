#pragma once

#include <credence/bijectors/pure_transform.h>

namespace credence::bijectors {

/// A lower triangular L [..., d, d] with a positive diagonal to the positive definite L L'. The log-determinant is
/// that of the lower triangles, on both sides.
class CholeskyOuterProduct final : public PureTransform {
 public:
  CholeskyOuterProduct() : PureTransform("CholeskyOuterProduct", 2, 2) {}

  [[nodiscard]] Tensor forward(const Tensor& x) const override;
  [[nodiscard]] Tensor inverse(const Tensor& y) const override;
  [[nodiscard]] Mapped forward_and_log_det(const Tensor& x) const override;
  [[nodiscard]] Mapped inverse_and_log_det(const Tensor& y) const override;
};

}  // namespace credence::bijectors
