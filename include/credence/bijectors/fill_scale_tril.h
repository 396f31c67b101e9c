#pragma once

#include <credence/bijectors/bijector.h>

namespace credence::bijectors {

/// Vectors [..., d (d + 1) / 2] to lower triangular matrices [..., d, d], filled row by row. A diagonal entry is
/// softplus(x) + diagonal_shift.
class FillScaleTriL final : public Transform {
 public:
  explicit FillScaleTriL(double diagonal_shift = 1e-5);

  [[nodiscard]] std::string name() const override { return "FillScaleTriL"; }
  [[nodiscard]] Tensor forward(const Tensor& x) const override;
  [[nodiscard]] Tensor inverse(const Tensor& y) const override;
  [[nodiscard]] Mapped forward_and_log_det(const Tensor& x) const override;
  [[nodiscard]] bool is_pure() const override { return true; }
  [[nodiscard]] int64_t input_rank() const override { return 1; }
  [[nodiscard]] int64_t output_rank() const override { return 2; }
  [[nodiscard]] double diagonal_shift() const { return diagonal_shift_; }

 private:
  double diagonal_shift_;
};

}  // namespace credence::bijectors
