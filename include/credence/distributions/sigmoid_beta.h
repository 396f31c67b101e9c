#pragma once

#include <credence/distributions/continuous.h>
#include <credence/math/special.h>
#include <credence/math/stirling.h>

namespace credence::dist {

/// The logit of a Beta(concentration1, concentration0) variable.
class SigmoidBeta final : public Parametric<SigmoidBeta, ContinuousFamily> {
 public:
  SigmoidBeta(const Operand& concentration1, const Operand& concentration0, Validate validate = Validate::kYes)
      : Parametric("SigmoidBeta", {concentration1, concentration0},
                   {positive("concentration1"), positive("concentration0")}, validate) {}

  const Tensor& concentration1() const { return parameter(0); }
  const Tensor& concentration0() const { return parameter(1); }

  Tensor mean() const override { return concentration1().digamma() - concentration0().digamma(); }
  Tensor variance() const override { return math::trigamma(concentration1()) + math::trigamma(concentration0()); }
  Tensor mode() const override { return concentration1().log() - concentration0().log(); }
  Tensor entropy() const override { return math::logit_beta_entropy(concentration1(), concentration0()); }

 private:
  Tensor inner_log_density(const Tensor& x) const override {
    const Tensor& a = concentration1();
    const Tensor& b = concentration0();
    if (!math::is_modest(a, x) || !math::is_modest(b, x)) return math::log_beta_kernel(a, b, x);
    return -math::log_beta(a, b) - a * math::softplus(-x) - b * math::softplus(x);
  }
  Tensor log_tail(const Tensor& x, bool upper) const override {
    return math::logit_beta_tail(concentration1(), concentration0(), x, upper);
  }
  Tensor inner_quantile(const Tensor& p) const override {
    return math::beta_inc_inverse_logit(concentration1(), concentration0(), p);
  }
  Tensor draw(at::IntArrayRef shape, const Generator& generator) const override {
    const Tensor first = math::log_gamma_noise(concentration1(), like(shape), generator);
    return first - math::log_gamma_noise(concentration0(), first, generator);
  }
};

}  // namespace credence::dist
