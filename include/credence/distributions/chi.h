#pragma once

#include <credence/distributions/continuous.h>
#include <credence/math/special.h>
#include <credence/math/stirling.h>

namespace credence::dist {

/// The length of a vector of `df` standard normals.
class Chi final : public Parametric<Chi, ContinuousFamily> {
 public:
  explicit Chi(const Operand& df, Validate validate = Validate::kYes)
      : Parametric("Chi", {df}, {positive("df")}, validate) {}

  const Tensor& df() const { return parameter(0); }

  Tensor mean() const override { return std::numbers::sqrt2 * math::lgamma_half_step(half()).exp(); }
  Tensor variance() const override { return -df() * (2 * math::lgamma_half_step(half()) - half().log()).expm1(); }
  Tensor mode() const override { return (df() - 1).clamp_min(0).sqrt(); }
  Tensor entropy() const override {
    return math::log_gamma_entropy(half()) + (half().digamma() - std::numbers::ln2) / 2;
  }

 private:
  Tensor half() const { return df() / 2; }
  Tensor log_factor() const { return (1 - half()) * std::numbers::ln2 - half().lgamma(); }

  Interval interval() const override { return {0, kInfinity, 1}; }
  Tensor inner_log_density(const Tensor& x) const override {
    if (math::is_modest(df(), x)) return (df() - 1) * x.log() - 0.5 * x * x + log_factor();
    const Tensor log_half_x = x.log() - std::numbers::ln2;
    return math::log_gamma_kernel(half(), 0.5 * x * x, 2 * log_half_x + std::numbers::ln2) - log_half_x;
  }
  Operand log_density_at_low() const override { return power_limit(df() - 1, log_factor()); }
  Tensor log_tail(const Tensor& x, bool upper) const override {
    return math::log_gamma_tail(half(), 2 * x.log() - std::numbers::ln2, upper);
  }
  Tensor inner_quantile(const Tensor& p) const override {
    return std::numbers::sqrt2 * (math::log_gamma_quantile(half(), p, false) / 2).exp();
  }
  Tensor draw(at::IntArrayRef shape, const Generator& generator) const override {
    return (2 * math::gamma_noise(half(), like(shape), generator)).sqrt();
  }
};

}  // namespace credence::dist
