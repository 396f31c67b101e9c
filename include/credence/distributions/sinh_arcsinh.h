#pragma once

#include <credence/distributions/location_scale.h>
#include <credence/math/fixed_rules.h>

namespace credence::dist {

/// The law of loc + scale m sinh((asinh(Z) + skewness) tailweight), where Z is a standard normal and
/// m = 2 / sinh(asinh(2) tailweight). It is Normal(loc, scale) at a skewness of 0 and a tailweight of 1.
class SinhArcsinh final : public Parametric<SinhArcsinh, LocationScaleFamily> {
 public:
  SinhArcsinh(const Operand& loc, const Operand& scale, const Operand& skewness, const Operand& tailweight,
              Validate validate = Validate::kYes)
      : Parametric("SinhArcsinh", {loc, scale, skewness, tailweight},
                   {finite("loc"), positive("scale"), finite("skewness"), positive("tailweight")}, validate) {}

  const Tensor& skewness() const { return parameter(2); }
  const Tensor& tailweight() const { return parameter(3); }

  Tensor mean() const override { return located(multiplier() * sinh_mean()); }
  Tensor variance() const override {
    const Tensor square_mean = ((2 * skewness() * tailweight()).cosh() * cosh_mean(2 * tailweight()) - 1) / 2;
    return scaled_variance(multiplier().square() * (square_mean - sinh_mean().square()));
  }

 private:
  /// E cosh(order asinh(Z)), integrated over asinh(Z).
  static Tensor cosh_mean(const Tensor& order) {
    const auto [w, step] = math::even_rule(-4, 4, 129, order.options());
    return (step * w.cosh() * (order.unsqueeze(-1) * w - 0.5 * (w.sinh().square() + math::kLogTwoPi)).exp()).sum(-1);
  }
  Tensor sinh_mean() const { return (skewness() * tailweight()).sinh() * cosh_mean(tailweight()); }
  Tensor multiplier() const { return 2 / (std::asinh(2.0) * tailweight()).sinh(); }
  Tensor to_normal(const Tensor& y) const { return (y.asinh() / tailweight() - skewness()).sinh(); }
  Tensor from_normal(const Tensor& n) const { return multiplier() * ((n.asinh() + skewness()) * tailweight()).sinh(); }

  Tensor energy(const Tensor& z) const override {
    const Tensor y = z / multiplier();
    // The clamp keeps two infinities from meeting.
    const Tensor square = to_normal(y).square();
    return 0.5 * (square - square.clamp_max(1 / math::tiny_of(square)).log1p() + math::log1p_square(y));
  }
  Operand log_normalizer() const override { return math::kLogTwoPi / 2 + (multiplier() * tailweight()).log(); }
  Tensor standard_tail(const Tensor& z, bool upper) const override {
    return math::normal_tail(to_normal(z / multiplier()), upper);
  }
  Tensor standard_quantile(const Tensor& p) const override { return from_normal(at::special_ndtri(p)); }
  Tensor standard_draw(const Tensor& like, const Generator& generator) const override {
    return from_normal(normal_noise(like, generator));
  }
};

}  // namespace credence::dist
