#pragma once

#include <credence/bijectors/bijector.h>

namespace credence::bijectors {

/// Applies a bijector of numbers or vectors to the diagonal of matrices [..., d, d], and keeps their other entries.
class TransformDiagonal final : public Transform {
 public:
  explicit TransformDiagonal(Bijector diag_bijector);

  [[nodiscard]] std::string name() const override { return "TransformDiagonal(" + bijector_.name() + ")"; }
  [[nodiscard]] Tensor forward(const Tensor& x) const override;
  [[nodiscard]] Tensor inverse(const Tensor& y) const override;
  [[nodiscard]] Mapped forward_and_log_det(const Tensor& x) const override;
  [[nodiscard]] Mapped inverse_and_log_det(const Tensor& y) const override;
  [[nodiscard]] int64_t input_rank() const override { return 2; }
  [[nodiscard]] int64_t output_rank() const override { return 2; }
  [[nodiscard]] std::vector<Tensor> parameters() const override { return bijector_.parameters(); }
  [[nodiscard]] bool is_pure() const override { return bijector_.is_pure(); }
  [[nodiscard]] const Bijector& diag_bijector() const { return bijector_; }

 private:
  Bijector bijector_;
};

}  // namespace credence::bijectors
