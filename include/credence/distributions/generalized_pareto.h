#pragma once

#include <credence/bijectors/elementwise.h>
#include <credence/distributions/extreme_value.h>

namespace credence::dist {

/// The distribution with survival function (1 + concentration z)^(-1 / concentration), where z = (x - loc) / scale. It
/// is exponential at a concentration of 0, and smooth in the concentration there.
class GeneralizedPareto final : public Parametric<GeneralizedPareto, ExtremeValueFamily> {
 public:
  GeneralizedPareto(const Operand& loc, const Operand& scale, const Operand& concentration,
                    Validate validate = Validate::kYes)
      : Parametric("GeneralizedPareto", {loc, scale, concentration},
                   {finite("loc"), positive("scale"), finite("concentration")}, validate) {}

  Support support() const override { return support_from(bijectors::Softplus()); }
  Tensor mean() const override {
    return moment(concentration() < 1, concentration(), 0, [&](const Tensor& c) { return located(1 / (1 - c)); });
  }
  Tensor variance() const override {
    return moment(concentration() < 0.5, concentration(), 0,
                  [&](const Tensor& c) { return scaled_variance(1 / ((1 - c).square() * (1 - 2 * c))); });
  }
  /// NaN at a concentration of -1, where it is flat.
  Tensor mode() const override {
    return at::where(concentration() > -1, loc(), at::where(concentration() < -1, end(true), kNaN));
  }
  Tensor entropy() const override { return scaled_entropy(1 + concentration()); }

 private:
  Interval interval() const override { return {loc(), end(true), loc() + scale() / (2 + concentration().abs()), true}; }
  Tensor energy(const Tensor& z) const override { return (1 + concentration()) * to_base(z); }
  Tensor standard_tail(const Tensor& z, bool upper) const override { return math::exponential_tail(to_base(z), upper); }
  Tensor standard_quantile(const Tensor& p) const override { return from_base(-at::log1p(-p)); }
  Tensor standard_draw(const Tensor& like, const Generator& generator) const override {
    return from_base(-uniform_noise(like, generator).log());
  }
};

}  // namespace credence::dist
