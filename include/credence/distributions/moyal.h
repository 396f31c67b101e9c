#pragma once

#include <credence/distributions/location_scale.h>

namespace credence::dist {

/// The law of loc - scale log(Z^2), where Z is a standard normal.
class Moyal final : public Parametric<Moyal, LocationScaleFamily> {
 public:
  Moyal(const Operand& loc, const Operand& scale, Validate validate = Validate::kYes)
      : Parametric("Moyal", {loc, scale}, {finite("loc"), positive("scale")}, validate) {}

  Tensor mean() const override { return located(std::numbers::egamma + std::numbers::ln2); }
  Tensor variance() const override { return scaled_variance(std::numbers::pi * std::numbers::pi / 2); }
  Tensor mode() const override { return over_batch(loc()); }
  Tensor entropy() const override {
    return scaled_entropy((math::kLogTwoPi + 1 + std::numbers::egamma + std::numbers::ln2) / 2);
  }

 private:
  Tensor energy(const Tensor& z) const override { return 0.5 * (z + (-z).exp()); }
  Operand log_normalizer() const override { return math::kLogTwoPi / 2; }
  Tensor standard_tail(const Tensor& z, bool upper) const override {
    // Beyond this the upper tail is exponential, long before |Z| underflows.
    const Tensor near = z.clamp_max(80);
    const Tensor above = math::half_normal_tail((near / -2).exp(), false) + (near - z) / 2;
    return upper ? above : math::finer_tail(math::half_normal_tail((near / -2).exp(), true), above);
  }
  Tensor standard_quantile(const Tensor& p) const override { return -2 * math::half_normal_quantile(1 - p, p).log(); }
  Tensor standard_draw(const Tensor& like, const Generator& generator) const override {
    const Tensor z = normal_noise(like, generator);
    return -above_zero(z * z).log();
  }
};

}  // namespace credence::dist
