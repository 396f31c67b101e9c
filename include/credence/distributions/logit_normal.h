#pragma once

#include <credence/distributions/continuous.h>
#include <credence/distributions/normal.h>

namespace credence::dist {

/// The law of sigmoid(Y), where Y is Normal(loc, scale). Its moments and entropy come from quadrature.
class LogitNormal final : public Parametric<LogitNormal, ContinuousFamily> {
 public:
  LogitNormal(const Operand& loc, const Operand& scale, Validate validate = Validate::kYes)
      : Parametric("LogitNormal", {loc, scale}, {finite("loc"), positive("scale")}, validate) {}

  const Tensor& loc() const { return parameter(0); }
  const Tensor& scale() const { return parameter(1); }
  /// The law of Y.
  Normal normal() const { return {loc(), scale(), Validate::kNo}; }

  Tensor mean() const override;
  Tensor variance() const override;
  Tensor entropy() const override;

 private:
  Interval interval() const override { return {0, 1, 0.5}; }
  Tensor inner_log_density(const Tensor& x) const override {
    const Tensor left = x.log();
    const Tensor right = at::log1p(-x);
    return normal().log_prob(left - right) - left - right;
  }
  Tensor log_tail(const Tensor& x, bool upper) const override {
    return math::normal_tail(((x / (1 - x)).log() - loc()) / scale(), upper);
  }
  Tensor inner_quantile(const Tensor& p) const override { return (loc() + scale() * at::special_ndtri(p)).sigmoid(); }
  Tensor draw(at::IntArrayRef shape, const Generator& generator) const override {
    return inside_unit(normal().sample(shape, generator).sigmoid());
  }
};

}  // namespace credence::dist
