#pragma once

#include <credence/distributions/continuous.h>
#include <credence/math/special.h>
#include <credence/math/stirling.h>

namespace credence::dist {

/// The log of a Gamma(concentration, rate) variable. Its draws stay finite however small the concentration is.
class ExpGamma final : public Parametric<ExpGamma, ContinuousFamily> {
 public:
  ExpGamma(const Operand& concentration, const Operand& rate, Validate validate = Validate::kYes)
      : Parametric("ExpGamma", {concentration, rate}, {positive("concentration"), positive("rate")}, validate) {}

  const Tensor& concentration() const { return parameter(0); }
  const Tensor& rate() const { return parameter(1); }

  Tensor mean() const override { return concentration().digamma() - rate().log(); }
  Tensor variance() const override { return over_batch(math::trigamma(concentration())); }
  Tensor mode() const override { return concentration().log() - rate().log(); }
  Tensor entropy() const override { return over_batch(math::log_gamma_entropy(concentration())); }

 private:
  Tensor inner_log_density(const Tensor& x) const override {
    const Tensor log_g = x + rate().log();
    return math::log_gamma_kernel(concentration(), log_g.exp(), log_g);
  }
  Tensor log_tail(const Tensor& x, bool upper) const override {
    return math::log_gamma_tail(concentration(), x + rate().log(), upper);
  }
  Tensor inner_quantile(const Tensor& p) const override {
    return math::log_gamma_quantile(concentration(), p, false) - rate().log();
  }
  Tensor draw(at::IntArrayRef shape, const Generator& generator) const override {
    return math::log_gamma_noise(concentration(), like(shape), generator) - rate().log();
  }
};

}  // namespace credence::dist
