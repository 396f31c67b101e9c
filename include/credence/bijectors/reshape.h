#pragma once

#include <credence/bijectors/pure_transform.h>

namespace credence::bijectors {

/// Gives the last dimensions, of shape `event_shape_in`, the shape `event_shape_out`.
class Reshape final : public PureTransform {
 public:
  Reshape(Shape event_shape_out, Shape event_shape_in);

  [[nodiscard]] Tensor forward(const Tensor& x) const override;
  [[nodiscard]] Tensor inverse(const Tensor& y) const override;
  [[nodiscard]] Mapped forward_and_log_det(const Tensor& x) const override;
  [[nodiscard]] Mapped inverse_and_log_det(const Tensor& y) const override;
  [[nodiscard]] const Shape& event_shape_out() const { return out_; }
  [[nodiscard]] const Shape& event_shape_in() const { return in_; }

 private:
  Shape out_;
  Shape in_;
};

/// Reorders the last n dimensions: the i-th of those of y is the permutation[i]-th of those of x.
class Transpose final : public PureTransform {
 public:
  /// Holds each of 0, ..., n - 1 once. The default transposes matrices.
  explicit Transpose(Shape permutation = {1, 0});

  [[nodiscard]] Tensor forward(const Tensor& x) const override;
  [[nodiscard]] Tensor inverse(const Tensor& y) const override;
  [[nodiscard]] Mapped forward_and_log_det(const Tensor& x) const override;
  [[nodiscard]] Mapped inverse_and_log_det(const Tensor& y) const override;
  [[nodiscard]] const Shape& permutation() const { return permutation_; }

 private:
  Shape permutation_;
  Shape undoing_;
};

}  // namespace credence::bijectors
