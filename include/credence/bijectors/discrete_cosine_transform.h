#pragma once

#include <credence/bijectors/pure_transform.h>

namespace credence::bijectors {

/// The orthonormal discrete cosine transform of the last dimension. Type 2 is
/// y_k = c_k sum_n x_n cos(pi k (2 n + 1) / (2 d)), with c_0^2 = 1 / d and the other c_k^2 = 2 / d. Type 3 is its
/// inverse.
class DiscreteCosineTransform final : public PureTransform {
 public:
  explicit DiscreteCosineTransform(int64_t dct_type = 2);

  [[nodiscard]] Tensor forward(const Tensor& x) const override;
  [[nodiscard]] Tensor inverse(const Tensor& y) const override;
  [[nodiscard]] Mapped forward_and_log_det(const Tensor& x) const override;
  [[nodiscard]] Mapped inverse_and_log_det(const Tensor& y) const override;
  [[nodiscard]] int64_t dct_type() const { return is_type_2_ ? 2 : 3; }

 private:
  bool is_type_2_;
};

}  // namespace credence::bijectors
