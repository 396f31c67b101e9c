#pragma once

#include <credence/distributions/location_scale.h>

namespace credence::dist {

/// The Cauchy distribution, which has no mean.
class Cauchy final : public Parametric<Cauchy, LocationScaleFamily> {
 public:
  Cauchy(const Operand& loc, const Operand& scale, Validate validate = Validate::kYes)
      : Parametric("Cauchy", {loc, scale}, {finite("loc"), positive("scale")}, validate) {}

  Tensor mean() const override { return over_batch(kNaN); }
  Tensor variance() const override { return over_batch(kNaN); }
  Tensor mode() const override { return over_batch(loc()); }
  Tensor entropy() const override { return scaled_entropy(std::log(4 * std::numbers::pi)); }

 private:
  Tensor energy(const Tensor& z) const override { return math::log1p_square(z); }
  Operand log_normalizer() const override { return std::log(std::numbers::pi); }
  Tensor standard_tail(const Tensor& z, bool upper) const override {
    const Tensor left = z < 0;
    return math::tail_from((at::atan2(at::ones_like(z), at::where(left, -z, z)) / std::numbers::pi).log(), left, upper);
  }
  // The tangent, with each factor taken where it is small.
  Tensor standard_quantile(const Tensor& p) const override {
    return (std::numbers::pi * (p - 0.5)).sin() / (std::numbers::pi * at::minimum(p, 1 - p)).sin();
  }
  Tensor standard_draw(const Tensor& like, const Generator& generator) const override {
    return (std::numbers::pi * (uniform_noise(like, generator) - 0.5)).tan();
  }
};

}  // namespace credence::dist
