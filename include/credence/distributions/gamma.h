#pragma once

#include <credence/distributions/continuous.h>
#include <credence/math/special.h>
#include <credence/math/stirling.h>

namespace credence::dist {

/// What Gamma and Chi2 share.
class GammaFamily : public ContinuousFamily {
 public:
  [[nodiscard]] virtual Tensor concentration() const = 0;
  [[nodiscard]] virtual Tensor rate() const = 0;

  Tensor mean() const override { return concentration() / rate(); }
  Tensor variance() const override { return mean() / rate(); }
  Tensor mode() const override { return (concentration() - 1).clamp_min(0) / rate(); }
  Tensor entropy() const override {
    const Tensor a = concentration();
    return math::log_gamma_entropy(a) + a.digamma() - rate().log();
  }

 protected:
  using ContinuousFamily::ContinuousFamily;

 private:
  Interval interval() const override { return {0, kInfinity, 1}; }
  Tensor inner_log_density(const Tensor& x) const override {
    const Tensor a = concentration();
    const Tensor log_x = x.log();
    if (!math::is_modest(a, x)) return math::log_gamma_kernel(a, rate() * x, rate().log() + log_x) - log_x;
    return (a - 1) * log_x - rate() * x + (a * rate().log() - a.lgamma());
  }
  Operand log_density_at_low() const override { return power_limit(concentration() - 1, rate().log()); }
  Tensor log_tail(const Tensor& x, bool upper) const override {
    return math::gamma_tail(concentration(), rate() * x, upper);
  }
  Tensor inner_quantile(const Tensor& p) const override { return math::gamma_p_inverse(concentration(), p) / rate(); }
  Tensor draw(at::IntArrayRef shape, const Generator& generator) const override {
    return above_zero(math::gamma_noise(concentration(), like(shape), generator) / rate());
  }
};

/// The gamma distribution with mean concentration / rate. Draws carry implicit gradients.
class Gamma final : public Parametric<Gamma, GammaFamily> {
 public:
  Gamma(const Operand& concentration, const Operand& rate, Validate validate = Validate::kYes)
      : Parametric("Gamma", {concentration, rate}, {positive("concentration"), positive("rate")}, validate) {}

  Tensor concentration() const override { return parameter(0); }
  Tensor rate() const override { return parameter(1); }
};

}  // namespace credence::dist
