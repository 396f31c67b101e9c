#pragma once

#include <credence/distributions/continuous.h>
#include <credence/distributions/normal.h>
#include <credence/math/fixed_rules.h>

namespace credence::dist {

/// The law of sigmoid(Y), where Y is Normal(loc, scale). Its moments and entropy come from quadrature, which is good to
/// 1e-10 up to a scale of 15.
class LogitNormal final : public Parametric<LogitNormal, ContinuousFamily> {
 public:
  LogitNormal(const Operand& loc, const Operand& scale, Validate validate = Validate::kYes)
      : Parametric("LogitNormal", {loc, scale}, {finite("loc"), positive("scale")}, validate) {}

  const Tensor& loc() const { return parameter(0); }
  const Tensor& scale() const { return parameter(1); }
  /// The law of Y.
  Normal normal() const { return {loc(), scale(), Validate::kNo}; }

  Tensor mean() const override {
    return average([](const Tensor& y) { return y.sigmoid(); });
  }
  Tensor variance() const override {
    return average([&](const Tensor& y) { return (y.sigmoid() - mean().unsqueeze(-1)).square(); });
  }
  Tensor entropy() const override {
    return normal().entropy() + average([](const Tensor& y) { return y - 2 * math::softplus(y); });
  }

 private:
  Tensor average(const math::Formula& f) const {
    const auto [z, step] = math::even_rule(-10, 10, 401, options());
    const Tensor weights = step * (-0.5 * (z * z + math::kLogTwoPi)).exp();
    return (weights * f(loc().unsqueeze(-1) + scale().unsqueeze(-1) * z)).sum(-1);
  }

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
