#pragma once

#include <credence/distributions/wishart_family.h>

namespace credence::dist {

/// The Wishart distribution with `df` > d - 1 degrees of freedom and scale L L', where L is the lower triangle of
/// `scale_tril` [..., d, d]. Its mean is df L L'.
class WishartTriL final : public Parametric<WishartTriL, WishartFamily> {
 public:
  WishartTriL(const Operand& df, const Tensor& scale_tril, Validate validate = Validate::kYes)
      : Parametric("WishartTriL", df, scale_tril, validate) {}

  [[nodiscard]] Tensor mean() const override;
  [[nodiscard]] Tensor variance() const override;
  [[nodiscard]] Tensor mode() const override;
  [[nodiscard]] Tensor entropy() const override;

 private:
  [[nodiscard]] Tensor log_normalizer() const;
  [[nodiscard]] Tensor draw_factor(at::IntArrayRef shape, const Generator& generator) const override;
  [[nodiscard]] Tensor log_density_at_factor(const Tensor& factor) const override;
};

}  // namespace credence::dist
