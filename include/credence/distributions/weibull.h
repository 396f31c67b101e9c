#pragma once

#include <credence/distributions/continuous.h>

namespace credence::dist {

/// The distribution with survival function exp(-(x / scale)^concentration).
class Weibull final : public Parametric<Weibull, ContinuousFamily> {
 public:
  Weibull(const Operand& concentration, const Operand& scale, Validate validate = Validate::kYes)
      : Parametric("Weibull", {concentration, scale}, {positive("concentration"), positive("scale")}, validate) {}

  const Tensor& concentration() const { return parameter(0); }
  const Tensor& scale() const { return parameter(1); }

  Tensor mean() const override { return scale() * (1 + power()).lgamma().exp(); }
  Tensor variance() const override {
    return mean().square() * (power().square() * math::lgamma_second_quotient(-power())).expm1();
  }
  Tensor mode() const override {
    return moment(concentration() > 1, power(), 0.5, [&](const Tensor& r) { return scale() * (1 - r).pow(r); }, 0);
  }
  Tensor entropy() const override { return std::numbers::egamma * (1 - power()) + (scale() * power()).log() + 1; }

 private:
  /// X / scale is a standard exponential variable to this power.
  Tensor power() const { return concentration().reciprocal(); }
  Tensor at_hazard(const Tensor& hazard) const { return scale() * (hazard.log() * power()).exp(); }

  Interval interval() const override { return {0, kInfinity, 1}; }
  Tensor inner_log_density(const Tensor& x) const override {
    const Tensor log_x = x.log();
    const Tensor log_hazard = concentration() * (log_x - scale().log());
    return log_hazard - log_hazard.exp() - log_x + concentration().log();
  }
  Operand log_density_at_low() const override { return power_limit(concentration() - 1, -scale().log()); }
  Tensor log_tail(const Tensor& x, bool upper) const override {
    return math::log_exponential_tail(concentration() * (x / scale()).log(), upper);
  }
  Tensor inner_quantile(const Tensor& p) const override { return at_hazard(-at::log1p(-p)); }
  Tensor draw(at::IntArrayRef shape, const Generator& generator) const override {
    return above_zero(at_hazard(-uniform_noise(like(shape), generator).log()));
  }
};

}  // namespace credence::dist
