#pragma once

#include <credence/distributions/lkj_family.h>

namespace credence::dist {

/// The distribution of correlation matrices R [d, d] whose density, over the entries below the diagonal, is
/// proportional to det(R)^(concentration - 1).
class LKJ final : public Parametric<LKJ, LKJFamily> {
 public:
  LKJ(int64_t dimension, const Operand& concentration, Validate validate = Validate::kYes)
      : Parametric("LKJ", dimension, concentration, validate) {}

  [[nodiscard]] Support support() const override;
  [[nodiscard]] Tensor mean() const override { return over_batch(identity(), 2); }
  [[nodiscard]] Tensor variance() const override { return (1 - identity()) * element_variance(); }
  [[nodiscard]] Tensor entropy() const override;

 private:
  [[nodiscard]] Tensor matrix_of(const Tensor& factor) const;
  [[nodiscard]] Tensor log_density_at_factor(const Tensor& factor) const;
  [[nodiscard]] Tensor draw(at::IntArrayRef shape, const Generator& generator) const override;
  [[nodiscard]] Draw draw_with_density(at::IntArrayRef shape, const Generator& generator) const override;
  [[nodiscard]] Tensor log_density(const Tensor& value) const override;
};

}  // namespace credence::dist
