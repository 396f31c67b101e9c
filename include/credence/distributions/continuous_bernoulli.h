#pragma once

#include <credence/distributions/continuous.h>

namespace credence::dist {

/// The distribution on [0, 1] with density proportional to exp(logits x).
class ContinuousBernoulli final : public Parametric<ContinuousBernoulli, ContinuousFamily> {
 public:
  explicit ContinuousBernoulli(const Operand& logits, Validate validate = Validate::kYes)
      : Parametric("ContinuousBernoulli", {logits}, {finite("logits")}, validate) {}

  const Tensor& logits() const { return parameter(0); }
  Tensor probs() const { return logits().sigmoid(); }
  static ContinuousBernoulli from_probs(const Operand& probs) {
    const Tensor p = unify("ContinuousBernoulli", {probs}).front();
    require_all((p > 0).logical_and(p < 1), "ContinuousBernoulli", "probs", p, "it must lie in (0, 1)");
    return ContinuousBernoulli(p.log() - at::log1p(-p), Validate::kNo);
  }

  Tensor mean() const override { return math::log_exprel_slope(logits()); }
  Tensor variance() const override { return math::log_exprel_curvature(logits()); }
  /// NaN if it is flat.
  Tensor mode() const override { return at::where(logits() == 0, kNaN, (logits() > 0).to(options())); }
  Tensor entropy() const override {
    // It is even in the logits, and nothing cancels on the negative side.
    const Tensor negative = -logits().abs();
    return math::log_exprel(negative) - negative * math::log_exprel_slope(negative);
  }

 private:
  static Tensor log_cdf_at(const Tensor& x, const Tensor& logits) {
    return x.log() + math::log_exprel(logits * x) - math::log_exprel(logits);
  }
  /// formula(logits), or the series of the quantile at `p` where the density is nearly flat.
  Tensor unless_flat(const Tensor& p, const math::Formula& formula) const {
    const Tensor flat = logits().abs() < std::cbrt(math::epsilon_of(logits()));
    return at::where(flat, at::addcmul(p, p * (1 - p), logits() / 2), formula(at::where(flat, 1, logits())));
  }

  Interval interval() const override { return {0, 1, 0.5, true, true}; }
  Tensor inner_log_density(const Tensor& x) const override { return logits() * x - math::log_exprel(logits()); }
  Tensor log_tail(const Tensor& x, bool upper) const override {
    const Tensor below = log_cdf_at(x, logits());
    const Tensor above = log_cdf_at(1 - x, -logits());
    return upper ? math::finer_tail(above, below) : math::finer_tail(below, above);
  }
  Tensor inner_quantile(const Tensor& p) const override {
    return unless_flat(p, [&](const Tensor& l) {
      return at::where(l.abs() > 1, at::logaddexp(at::log1p(-p), p.log() + l), (p * l.clamp(-1, 1).expm1()).log1p()) /
             l;
    });
  }
  Tensor draw(at::IntArrayRef shape, const Generator& generator) const override {
    // The quantile again, in fewer passes: measured from the denser end, nothing overflows.
    const Tensor u = uniform_noise(like(shape), generator);
    const auto steep = [&](const Tensor& l) {
      const Tensor end = (l > 0).to(options());
      const Tensor drop = (-l.abs()).expm1();
      return at::addcdiv(end, at::addcmul(end * drop, u, (1 - 2 * end) * drop).log1p(), l);
    };
    return unless_flat(u, steep).clamp(0, 1);
  }
};

}  // namespace credence::dist
