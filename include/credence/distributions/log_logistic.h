#pragma once

#include <credence/distributions/continuous.h>

namespace credence::dist {

/// The law of exp(Y), where Y is Logistic(loc, scale).
class LogLogistic final : public Parametric<LogLogistic, ContinuousFamily> {
 public:
  LogLogistic(const Operand& loc, const Operand& scale, Validate validate = Validate::kYes)
      : Parametric("LogLogistic", {loc, scale}, {finite("loc"), positive("scale")}, validate) {}

  const Tensor& loc() const { return parameter(0); }
  const Tensor& scale() const { return parameter(1); }

  Tensor mean() const override {
    return moment(scale() < 1, scale(), 0.5, [&](const Tensor& s) { return loc().exp() / s.sinc(); });
  }
  Tensor variance() const override {
    return moment(scale() < 0.5, scale(), 0.25, [&](const Tensor& s) {
      // The log of E X^2 / (E X)^2, in a form that keeps its digits at small scales.
      const Tensor log_ratio = s * s * (math::lgamma_second_quotient(s) + math::lgamma_second_quotient(-s));
      return (loc().exp() / s.sinc()).square() * log_ratio.expm1();
    });
  }
  Tensor mode() const override {
    return moment(scale() < 1, scale(), 0.5, [&](const Tensor& s) { return (loc() - 2 * s * s.atanh()).exp(); }, 0);
  }
  Tensor entropy() const override { return loc() + scale().log() + 2; }

 private:
  Interval interval() const override { return {0, kInfinity, 1}; }
  Tensor inner_log_density(const Tensor& x) const override {
    const Tensor y = x.log();
    const Tensor z = (y - loc()) * scale().reciprocal();
    return z - 2 * math::softplus(z) - y - scale().log();
  }
  Operand log_density_at_low() const override { return power_limit(1 - scale(), -loc()); }
  Tensor log_tail(const Tensor& x, bool upper) const override {
    return math::logistic_tail((x.log() - loc()) / scale(), upper);
  }
  Tensor inner_quantile(const Tensor& p) const override {
    return above_zero(at::addcmul(loc(), scale(), (p / (1 - p)).log()).exp());
  }
};

}  // namespace credence::dist
