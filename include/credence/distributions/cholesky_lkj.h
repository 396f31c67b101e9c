#pragma once

#include <credence/distributions/lkj_family.h>

namespace credence::dist {

/// The distribution of the lower Cholesky factors [d, d] of LKJ matrices. Its density is over the entries below the
/// diagonal.
class CholeskyLKJ final : public Parametric<CholeskyLKJ, LKJFamily> {
 public:
  CholeskyLKJ(int64_t dimension, const Operand& concentration, Validate validate = Validate::kYes)
      : Parametric("CholeskyLKJ", dimension, concentration, validate) {}

  [[nodiscard]] Support support() const override;
  [[nodiscard]] Tensor mean() const override;
  [[nodiscard]] Tensor variance() const override;
  [[nodiscard]] Tensor entropy() const override;

 private:
  /// [..., d], in float64.
  [[nodiscard]] Tensor mean_diagonal() const;
  [[nodiscard]] Tensor draw(at::IntArrayRef shape, const Generator& generator) const override {
    return draw_factor(shape, generator);
  }
  [[nodiscard]] Tensor log_density(const Tensor& value) const override;
};

}  // namespace credence::dist
