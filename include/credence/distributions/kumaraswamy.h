#pragma once

#include <credence/distributions/beta.h>

namespace credence::dist {

/// The distribution on (0, 1) with cdf 1 - (1 - x^concentration1)^concentration0.
class Kumaraswamy final : public Parametric<Kumaraswamy, ContinuousFamily> {
 public:
  Kumaraswamy(const Operand& concentration1, const Operand& concentration0, Validate validate = Validate::kYes)
      : Parametric("Kumaraswamy", {concentration1, concentration0},
                   {positive("concentration1"), positive("concentration0")}, validate) {}

  const Tensor& concentration1() const { return parameter(0); }
  const Tensor& concentration0() const { return parameter(1); }

  Tensor mean() const override { return log_moment(1).exp(); }
  Tensor variance() const override { return (2 * log_moment(1)).exp() * (log_moment(2) - 2 * log_moment(1)).expm1(); }
  /// NaN if it is flat, or unbounded at both ends.
  Tensor mode() const override {
    const Tensor& a = concentration1();
    const Tensor& b = concentration0();
    const Tensor peaked = (a > 1).logical_and(b > 1);
    const Tensor power = at::where(peaked, a - 1, 1) / at::where(peaked, a * b - 1, 1);
    return at::where(peaked, power.pow(1 / a), Beta(a, b, Validate::kNo).mode());
  }
  Tensor entropy() const override {
    const Tensor& a = concentration1();
    const Tensor& b = concentration0();
    return 1 - 1 / b + (1 - 1 / a) * ((b + 1).digamma() + std::numbers::egamma) - (a * b).log();
  }

 private:
  Tensor log_moment(double order) const {
    return concentration0().log() + math::log_beta(1 + order / concentration1(), concentration0());
  }
  Tensor at_log_survival(const Tensor& log_survival) const {
    return (at::log(-at::expm1(log_survival / concentration0())) / concentration1()).exp();
  }

  Interval interval() const override { return {0, 1, 0.5}; }
  Tensor inner_log_density(const Tensor& x) const override {
    const Tensor& a = concentration1();
    const Tensor& b = concentration0();
    const Tensor log_x = x.log();
    return (a - 1) * log_x + (b - 1) * at::log(-at::expm1(a * log_x)) + (a * b).log();
  }
  Operand log_density_at_low() const override { return power_limit(concentration1() - 1, concentration0().log()); }
  Operand log_density_at_high() const override { return power_limit(concentration0() - 1, concentration1().log()); }
  Tensor log_tail(const Tensor& x, bool upper) const override {
    // -log(1 - x^a) is x^a long before that underflows.
    const Tensor log_power = concentration1() * x.log();
    const Tensor log_hazard =
        at::where(log_power < -60, log_power, at::log(-math::log1m_exp(log_power.clamp_min(-60))));
    return math::log_exponential_tail(log_hazard + concentration0().log(), upper);
  }
  Tensor inner_quantile(const Tensor& p) const override { return at_log_survival(at::log1p(-p)); }
  Tensor draw(at::IntArrayRef shape, const Generator& generator) const override {
    return inside_unit(at_log_survival(uniform_noise(like(shape), generator).log()));
  }
};

}  // namespace credence::dist
