#pragma once

#include <credence/distributions/location_scale.h>

namespace credence::dist {

/// The law of loc + scale sinh((Z - skewness) / tailweight), where Z is a standard normal.
class JohnsonSU final : public Parametric<JohnsonSU, LocationScaleFamily> {
 public:
  JohnsonSU(const Operand& skewness, const Operand& tailweight, const Operand& loc, const Operand& scale,
            Validate validate = Validate::kYes)
      : Parametric("JohnsonSU", {skewness, tailweight, loc, scale},
                   {finite("skewness"), positive("tailweight"), finite("loc"), positive("scale")}, validate) {}

  const Tensor& skewness() const { return parameter(0); }
  const Tensor& tailweight() const { return parameter(1); }

  Tensor mean() const override { return located(-(spread() / 2).exp() * (skewness() / tailweight()).sinh()); }
  Tensor variance() const override {
    return scaled_variance(spread().expm1() * (spread().exp() * (2 * skewness() / tailweight()).cosh() + 1) / 2);
  }

 private:
  Tensor spread() const { return tailweight().square().reciprocal(); }
  Tensor to_normal(const Tensor& z) const { return skewness() + tailweight() * z.asinh(); }
  Tensor from_normal(const Tensor& n) const { return ((n - skewness()) / tailweight()).sinh(); }

  Tensor energy(const Tensor& z) const override { return 0.5 * (to_normal(z).square() + math::log1p_square(z)); }
  Operand log_normalizer() const override { return math::kLogTwoPi / 2 - tailweight().log(); }
  Tensor standard_tail(const Tensor& z, bool upper) const override { return math::normal_tail(to_normal(z), upper); }
  Tensor standard_quantile(const Tensor& p) const override { return from_normal(at::special_ndtri(p)); }
  Tensor standard_draw(const Tensor& like, const Generator& generator) const override {
    return from_normal(normal_noise(like, generator));
  }
};

}  // namespace credence::dist
