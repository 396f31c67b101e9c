#pragma once

#include <credence/distributions/continuous.h>
#include <credence/distributions/normal.h>

namespace credence::dist {

/// The law of exp(Y), where Y is Normal(loc, scale).
class LogNormal final : public Parametric<LogNormal, ContinuousFamily> {
 public:
  LogNormal(const Operand& loc, const Operand& scale, Validate validate = Validate::kYes)
      : Parametric("LogNormal", {loc, scale}, {finite("loc"), positive("scale")}, validate) {}

  const Tensor& loc() const { return parameter(0); }
  const Tensor& scale() const { return parameter(1); }
  /// The law of Y.
  Normal normal() const { return {loc(), scale(), Validate::kNo}; }

  Tensor mean() const override { return (loc() + scale().square() / 2).exp(); }
  Tensor variance() const override { return mean().square() * scale().square().expm1(); }
  Tensor mode() const override { return (loc() - scale().square()).exp(); }
  Tensor entropy() const override { return normal().entropy() + loc(); }

 private:
  Interval interval() const override { return {0, kInfinity, 1}; }
  Tensor inner_log_density(const Tensor& x) const override {
    const Tensor y = x.log();
    return normal().log_prob(y) - y;
  }
  Tensor log_tail(const Tensor& x, bool upper) const override {
    return math::normal_tail((x.log() - loc()) / scale(), upper);
  }
  Tensor inner_quantile(const Tensor& p) const override { return (loc() + scale() * at::special_ndtri(p)).exp(); }
  Tensor draw(at::IntArrayRef shape, const Generator& generator) const override {
    return above_zero(normal().sample(shape, generator).exp());
  }
};

}  // namespace credence::dist
