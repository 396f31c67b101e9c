#pragma once

#include <credence/bijectors/pure_transform.h>

namespace credence::bijectors {

/// Vectors [..., d - 1] to the simplex [..., d] by breaking a stick: piece k, from 0, takes the share
/// sigmoid(x_k - log(d - 1 - k)) of what is left. The log-determinant is that of the first d - 1 coordinates.
class IteratedSigmoidCentered final : public PureTransform {
 public:
  IteratedSigmoidCentered() : PureTransform("IteratedSigmoidCentered", 1, 1) {}

  [[nodiscard]] Tensor forward(const Tensor& x) const override;
  [[nodiscard]] Tensor inverse(const Tensor& y) const override;
  [[nodiscard]] Mapped forward_and_log_det(const Tensor& x) const override;
  [[nodiscard]] Mapped inverse_and_log_det(const Tensor& y) const override;
};

}  // namespace credence::bijectors
