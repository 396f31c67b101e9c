#pragma once

#include <credence/distributions/continuous.h>

namespace credence::dist {

/// The sum of a Normal(loc, scale) and an Exponential(rate) variable.
class ExponentiallyModifiedGaussian final : public Parametric<ExponentiallyModifiedGaussian, ContinuousFamily> {
 public:
  ExponentiallyModifiedGaussian(const Operand& loc, const Operand& scale, const Operand& rate,
                                Validate validate = Validate::kYes)
      : Parametric("ExponentiallyModifiedGaussian", {loc, scale, rate},
                   {finite("loc"), positive("scale"), positive("rate")}, validate) {}

  const Tensor& loc() const { return parameter(0); }
  const Tensor& scale() const { return parameter(1); }
  const Tensor& rate() const { return parameter(2); }

  Tensor mean() const override { return over_batch(loc() + rate().reciprocal()); }
  Tensor variance() const override { return over_batch(scale().square() + rate().square().reciprocal()); }

 private:
  /// log(density / rate) = k^2 / 2 - k z + log Phi(z - k), whose terms cancel for z < k.
  static Tensor log_excess(const Tensor& z, const Tensor& k) {
    const Tensor v = z - k;
    return at::where(v < 0, math::scaled_normal_tail(v.clamp_max(0)) - z * z / 2,
                     math::normal_tail(v.clamp_min(0), false) - k * (z - k / 2));
  }

  Tensor inner_log_density(const Tensor& x) const override {
    return rate().log() + log_excess((x - loc()) / scale(), rate() * scale());
  }
  Tensor log_tail(const Tensor& x, bool upper) const override {
    // The cdf is Phi(z) less the excess.
    const Tensor z = (x - loc()) / scale();
    const Tensor k = rate() * scale();
    const Tensor excess = log_excess(z, k);
    const Tensor normal = math::normal_tail(z, false);
    const Tensor left = z.clamp_max(0);
    const Tensor log_ratio =
        at::where(z < 0, math::scaled_normal_tail(left - k) - math::scaled_normal_tail(left), excess - normal);
    const Tensor below = normal + math::log1m_exp(-above_zero(-log_ratio));
    const Tensor above = at::logaddexp(math::normal_tail(z, true), excess);
    return upper ? math::finer_tail(above, below) : math::finer_tail(below, above);
  }
  Tensor draw(at::IntArrayRef shape, const Generator& generator) const override {
    const Tensor normal = at::addcmul(loc(), scale(), normal_noise(like(shape), generator));
    return normal - uniform_noise(like(shape), generator).log() / rate();
  }
};

}  // namespace credence::dist
