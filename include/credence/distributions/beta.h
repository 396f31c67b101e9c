#pragma once

#include <credence/distributions/continuous.h>
#include <credence/math/special.h>
#include <credence/math/stirling.h>

namespace credence::dist {

/// The beta distribution, with density proportional to x^(concentration1 - 1) (1 - x)^(concentration0 - 1). Draws carry
/// implicit gradients.
class Beta final : public Parametric<Beta, ContinuousFamily> {
 public:
  Beta(const Operand& concentration1, const Operand& concentration0, Validate validate = Validate::kYes)
      : Parametric("Beta", {concentration1, concentration0}, {positive("concentration1"), positive("concentration0")},
                   validate) {}

  const Tensor& concentration1() const { return parameter(0); }
  const Tensor& concentration0() const { return parameter(1); }

  Tensor mean() const override { return concentration1() / total(); }
  Tensor variance() const override { return mean() * (concentration0() / total()) / (total() + 1); }
  /// NaN if it is flat, or unbounded at both ends.
  Tensor mode() const override {
    const Tensor& a = concentration1();
    const Tensor& b = concentration0();
    const Tensor peaked = (a > 1).logical_and(b > 1);
    const Tensor end = at::where((a == b).logical_or(at::maximum(a, b) < 1), kNaN, (a > b).to(options()));
    return at::where(peaked, (a - 1) / at::where(peaked, total() - 2, 1), end);
  }
  Tensor entropy() const override {
    const Tensor& a = concentration1();
    const Tensor& b = concentration0();
    return math::logit_beta_entropy(a, b) + a.digamma() + b.digamma() - 2 * total().digamma();
  }
  /// The log density at x, from log x and log(1 - x), for a caller who knows those better than x.
  Tensor log_density_from(const Tensor& left, const Tensor& right) const {
    const Tensor& a = concentration1();
    const Tensor& b = concentration0();
    if (!math::is_modest(a, left) || !math::is_modest(b, left))
      return math::log_beta_kernel(a, b, left - right) - left - right;
    return (a - 1) * left + (b - 1) * right - math::log_beta(a, b);
  }

 private:
  Tensor total() const { return concentration1() + concentration0(); }

  Interval interval() const override { return {0, 1, 0.5}; }
  Tensor inner_log_density(const Tensor& x) const override { return log_density_from(x.log(), at::log1p(-x)); }
  Operand log_density_at_low() const override { return power_limit(concentration1() - 1, concentration0().log()); }
  Operand log_density_at_high() const override { return power_limit(concentration0() - 1, concentration1().log()); }
  Tensor log_tail(const Tensor& x, bool upper) const override {
    return math::beta_tail(concentration1(), concentration0(), x, 1 - x, upper);
  }
  Tensor inner_quantile(const Tensor& p) const override {
    return math::beta_inc_inverse_logit(concentration1(), concentration0(), p).sigmoid();
  }
  Tensor draw(at::IntArrayRef shape, const Generator& generator) const override {
    const Tensor first = math::log_gamma_noise(concentration1(), like(shape), generator);
    return inside_unit((first - math::log_gamma_noise(concentration0(), first, generator)).sigmoid());
  }
};

}  // namespace credence::dist
