#pragma once

#include <credence/distributions/continuous.h>
#include <credence/math/special.h>
#include <credence/math/stirling.h>

namespace credence::dist {

/// The F distribution: the ratio of two chi-squared variables, each divided by its degrees of freedom.
class FisherSnedecor final : public Parametric<FisherSnedecor, ContinuousFamily> {
 public:
  FisherSnedecor(const Operand& df1, const Operand& df2, Validate validate = Validate::kYes)
      : Parametric("FisherSnedecor", {df1, df2}, {positive("df1"), positive("df2")}, validate) {}

  const Tensor& df1() const { return parameter(0); }
  const Tensor& df2() const { return parameter(1); }

  Tensor mean() const override {
    return moment(df2() > 2, df2(), 3, [](const Tensor& v) { return v / (v - 2); });
  }
  Tensor variance() const override {
    return moment(df2() > 4, df2(), 5,
                  [&](const Tensor& v) { return 2 * (v / (v - 2)).square() * (df1() + v - 2) / (df1() * (v - 4)); });
  }
  Tensor mode() const override { return (df1() - 2).clamp_min(0) / df1() * df2() / (df2() + 2); }
  Tensor entropy() const override {
    const Tensor a = df1() / 2;
    const Tensor b = df2() / 2;
    return math::logit_beta_entropy(a, b) + a.digamma() - b.digamma() - ratio().log();
  }

 private:
  /// log(ratio X) is SigmoidBeta(df1 / 2, df2 / 2).
  Tensor ratio() const { return df1() / df2(); }

  Interval interval() const override { return {0, kInfinity, 1}; }
  Tensor inner_log_density(const Tensor& x) const override {
    const Tensor a = df1() / 2;
    const Tensor b = df2() / 2;
    const Tensor r = ratio();
    const Tensor log_x = x.log();
    if (!math::is_modest(a, x) || !math::is_modest(b, x)) return math::log_beta_kernel(a, b, log_x + r.log()) - log_x;
    return (a - 1) * log_x - (a + b) * (r * x).log1p() + (a * r.log() - math::log_beta(a, b));
  }
  Operand log_density_at_low() const override { return power_limit(df1() - 2, at::zeros_like(df1())); }
  Tensor log_tail(const Tensor& x, bool upper) const override {
    return math::logit_beta_tail(df1() / 2, df2() / 2, x.log() + ratio().log(), upper);
  }
  Tensor inner_quantile(const Tensor& p) const override {
    return math::beta_inc_inverse_logit(df1() / 2, df2() / 2, p).exp() / ratio();
  }
  Tensor draw(at::IntArrayRef shape, const Generator& generator) const override {
    const Tensor first = math::log_gamma_noise(df1() / 2, like(shape), generator);
    return above_zero((first - math::log_gamma_noise(df2() / 2, first, generator)).exp() / ratio());
  }
};

}  // namespace credence::dist
