#pragma once

#include <credence/distributions/location_scale.h>

namespace credence::dist {

/// The law of loc + scale |Z|, where Z is a standard Cauchy variable.
class HalfCauchy final : public Parametric<HalfCauchy, LocationScaleFamily> {
 public:
  HalfCauchy(const Operand& loc, const Operand& scale, Validate validate = Validate::kYes)
      : Parametric("HalfCauchy", {loc, scale}, {finite("loc"), positive("scale")}, validate) {}

  Tensor mean() const override { return over_batch(kInfinity); }
  Tensor variance() const override { return over_batch(kInfinity); }
  Tensor mode() const override { return over_batch(loc()); }
  Tensor entropy() const override { return scaled_entropy(std::log(2 * std::numbers::pi)); }

 private:
  static constexpr double kRightAngle = std::numbers::pi / 2;

  Interval interval() const override { return {loc(), kInfinity, loc() + scale(), true}; }
  Tensor energy(const Tensor& z) const override { return math::log1p_square(z); }
  Operand log_normalizer() const override { return std::log(kRightAngle); }
  Tensor standard_tail(const Tensor& z, bool upper) const override {
    const Tensor left = z < 1;
    return math::tail_from((at::where(left, z, z.clamp_min(0.5).reciprocal()).atan() / kRightAngle).log(), left, upper);
  }
  Tensor standard_quantile(const Tensor& p) const override {
    return (kRightAngle * p).sin() / (kRightAngle * (1 - p)).sin();
  }
  Tensor standard_draw(const Tensor& like, const Generator& generator) const override {
    return (kRightAngle * uniform_noise(like, generator)).tan().abs();
  }
};

}  // namespace credence::dist
