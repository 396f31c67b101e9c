#pragma once

#include <credence/bijectors/pure_transform.h>

namespace credence::bijectors {

/// Vectors [..., d (d + 1) / 2] to lower triangular matrices [..., d, d], filled row by row.
class FillTriangular final : public PureTransform {
 public:
  FillTriangular() : PureTransform("FillTriangular", 1, 2) {}

  [[nodiscard]] Tensor forward(const Tensor& x) const override;
  [[nodiscard]] Tensor inverse(const Tensor& y) const override;
  [[nodiscard]] Mapped forward_and_log_det(const Tensor& x) const override;
  [[nodiscard]] Mapped inverse_and_log_det(const Tensor& y) const override;
};

/// A lower triangular matrix [..., d, d] to its inverse. The log-determinant is that of the lower triangles.
class MatrixInverseTriL final : public PureTransform {
 public:
  MatrixInverseTriL() : PureTransform("MatrixInverseTriL", 2, 2) {}

  [[nodiscard]] Tensor forward(const Tensor& x) const override;
  [[nodiscard]] Tensor inverse(const Tensor& y) const override { return forward(y); }
  [[nodiscard]] Mapped forward_and_log_det(const Tensor& x) const override;
  [[nodiscard]] Mapped inverse_and_log_det(const Tensor& y) const override { return forward_and_log_det(y); }
};

}  // namespace credence::bijectors
