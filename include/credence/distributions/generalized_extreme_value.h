#pragma once

#include <credence/bijectors/elementwise.h>
#include <credence/distributions/extreme_value.h>

namespace credence::dist {

/// The distribution with cdf exp(-(1 + concentration z)^(-1 / concentration)), where z = (x - loc) / scale. It is
/// Gumbel's at a concentration of 0, and smooth in the concentration there.
class GeneralizedExtremeValue final : public Parametric<GeneralizedExtremeValue, ExtremeValueFamily> {
 public:
  GeneralizedExtremeValue(const Operand& loc, const Operand& scale, const Operand& concentration,
                          Validate validate = Validate::kYes)
      : Parametric("GeneralizedExtremeValue", {loc, scale, concentration},
                   {finite("loc"), positive("scale"), finite("concentration")}, validate) {}

  Support support() const override { return support_from(bijectors::Identity()); }
  Tensor mean() const override {
    return moment(concentration() < 1, concentration(), 0,
                  [&](const Tensor& c) { return located(math::expm1_over(c, math::lgamma_first_quotient(c))); });
  }
  Tensor variance() const override {
    return moment(concentration() < 0.5, concentration(), 0, [&](const Tensor& c) {
      return scaled_variance((2 * (1 - c).lgamma()).exp() * math::expm1_over(c * c, math::lgamma_second_quotient(c)));
    });
  }
  Tensor mode() const override {
    return moment(
        concentration() > -1, concentration(), 0,
        [&](const Tensor& c) { return located(math::expm1_over(c, -c.log1p())); }, end(true));
  }
  Tensor entropy() const override { return scaled_entropy(1 + std::numbers::egamma * (1 + concentration())); }

 private:
  Interval interval() const override { return {end(false), end(true), loc()}; }
  Tensor energy(const Tensor& z) const override {
    const Tensor w = to_base(z);
    return (1 + concentration()) * w + (-w).exp();
  }
  Tensor standard_tail(const Tensor& z, bool upper) const override {
    return math::log_exponential_tail(-to_base(z), !upper);
  }
  Tensor standard_quantile(const Tensor& p) const override { return from_base(-(-p.log()).log()); }
};

}  // namespace credence::dist
