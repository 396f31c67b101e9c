#pragma once

#include <credence/bijectors/pure_transform.h>

namespace credence::bijectors {

/// y_k = x_0 + ... + x_k, along the last dimension.
class Cumsum final : public PureTransform {
 public:
  Cumsum() : PureTransform("Cumsum", 1, 1) {}

  [[nodiscard]] Tensor forward(const Tensor& x) const override;
  [[nodiscard]] Tensor inverse(const Tensor& y) const override;
  [[nodiscard]] Mapped forward_and_log_det(const Tensor& x) const override;
  [[nodiscard]] Mapped inverse_and_log_det(const Tensor& y) const override;
};

/// Vectors to increasing vectors: y_0 = x_0, and y_k = y_(k-1) + exp(x_k).
class Ascending final : public PureTransform {
 public:
  Ascending() : PureTransform("Ascending", 1, 1) {}

  [[nodiscard]] Tensor forward(const Tensor& x) const override;
  [[nodiscard]] Tensor inverse(const Tensor& y) const override;
  [[nodiscard]] Mapped forward_and_log_det(const Tensor& x) const override;
  [[nodiscard]] Mapped inverse_and_log_det(const Tensor& y) const override;
};

}  // namespace credence::bijectors
