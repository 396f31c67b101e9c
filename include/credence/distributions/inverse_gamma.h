#pragma once

#include <credence/distributions/continuous.h>
#include <credence/math/special.h>
#include <credence/math/stirling.h>

namespace credence::dist {

/// The law of scale / G, where G is Gamma(concentration, 1).
class InverseGamma final : public Parametric<InverseGamma, ContinuousFamily> {
 public:
  InverseGamma(const Operand& concentration, const Operand& scale, Validate validate = Validate::kYes)
      : Parametric("InverseGamma", {concentration, scale}, {positive("concentration"), positive("scale")}, validate) {}

  const Tensor& concentration() const { return parameter(0); }
  const Tensor& scale() const { return parameter(1); }

  Tensor mean() const override {
    return moment(concentration() > 1, concentration(), 2, [&](const Tensor& a) { return scale() / (a - 1); });
  }
  Tensor variance() const override {
    return moment(concentration() > 2, concentration(), 3,
                  [&](const Tensor& a) { return (scale() / (a - 1)).square() / (a - 2); });
  }
  Tensor mode() const override { return scale() / (concentration() + 1); }
  Tensor entropy() const override {
    const Tensor& a = concentration();
    return math::log_gamma_entropy(a) - a.digamma() + scale().log();
  }

 private:
  Interval interval() const override { return {0, kInfinity, 1}; }
  Tensor inner_log_density(const Tensor& x) const override {
    const Tensor& a = concentration();
    const Tensor log_x = x.log();
    if (!math::is_modest(a, x)) return math::log_gamma_kernel(a, scale() / x, scale().log() - log_x) - log_x;
    return (a * scale().log() - a.lgamma()) - (a + 1) * log_x - scale() / x;
  }
  Tensor log_tail(const Tensor& x, bool upper) const override {
    return math::gamma_tail(concentration(), scale() / x, !upper);
  }
  Tensor inner_quantile(const Tensor& p) const override { return scale() / math::gamma_q_inverse(concentration(), p); }
  Tensor draw(at::IntArrayRef shape, const Generator& generator) const override {
    return scale() / math::gamma_noise(concentration(), like(shape), generator);
  }
};

}  // namespace credence::dist
