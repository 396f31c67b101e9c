#pragma once

#include <credence/distributions/wishart_family.h>

namespace credence::dist {

/// The matrices whose inverses are Wishart with `df` > d - 1 degrees of freedom and scale inv(L L'), where L is the
/// lower triangle of `scale_tril` [..., d, d]. Its mean is L L' / (df - d - 1).
class InverseWishartTriL final : public Parametric<InverseWishartTriL, WishartFamily> {
 public:
  InverseWishartTriL(const Operand& df, const Tensor& scale_tril, Validate validate = Validate::kYes)
      : Parametric("InverseWishartTriL", df, scale_tril, validate) {}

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
