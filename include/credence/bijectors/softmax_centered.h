#pragma once

#include <credence/bijectors/pure_transform.h>

namespace credence::bijectors {

/// Vectors [..., d - 1] to the simplex [..., d]: y = softmax([x, 0]). The log-determinant is that of the first d - 1
/// coordinates, the measure of a Dirichlet density.
class SoftmaxCentered final : public PureTransform {
 public:
  SoftmaxCentered() : PureTransform("SoftmaxCentered", 1, 1) {}

  [[nodiscard]] Tensor forward(const Tensor& x) const override;
  [[nodiscard]] Tensor inverse(const Tensor& y) const override;
  [[nodiscard]] Mapped forward_and_log_det(const Tensor& x) const override;
  [[nodiscard]] Mapped inverse_and_log_det(const Tensor& y) const override;
};

}  // namespace credence::bijectors
