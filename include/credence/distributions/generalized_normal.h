#pragma once

#include <credence/distributions/location_scale.h>
#include <credence/math/special.h>

namespace credence::dist {

/// The distribution with density proportional to exp(-|(x - loc) / scale|^power).
class GeneralizedNormal final : public Parametric<GeneralizedNormal, LocationScaleFamily> {
 public:
  GeneralizedNormal(const Operand& loc, const Operand& scale, const Operand& power, Validate validate = Validate::kYes)
      : Parametric("GeneralizedNormal", {loc, scale, power}, {finite("loc"), positive("scale"), positive("power")},
                   validate) {}

  const Tensor& power() const { return parameter(2); }

  Tensor mean() const override { return over_batch(loc()); }
  Tensor variance() const override { return scaled_variance(((3 * shape()).lgamma() - shape().lgamma()).exp()); }
  Tensor mode() const override { return mean(); }
  Tensor entropy() const override { return scaled_entropy(shape() + log_normalizer().tensor()); }

 private:
  /// |Z|^power is Gamma(shape, 1).
  Tensor shape() const { return power().reciprocal(); }
  Tensor peak() const { return (-log_normalizer().tensor()).exp(); }

  Tensor energy(const Tensor& z) const override {
    // Below a power of 1 the centre is a cusp, whose slope would put NaN in the gradient.
    const Tensor centre = z == 0;
    return at::where(centre, 0, (power() * at::where(centre, 1, z.abs()).log()).exp());
  }
  Operand log_normalizer() const override { return (1 + shape()).lgamma() + std::numbers::ln2; }
  Tensor standard_tail(const Tensor& z, bool upper) const override {
    return math::symmetric_tail(
        z, upper, peak(), [&](const Tensor& m) { return math::log_gamma_tail(shape(), power() * m.log(), true); });
  }
  Tensor standard_quantile(const Tensor& p) const override {
    return math::symmetric_quantile(
        p, peak(), [&](const Tensor& q) { return (shape() * math::log_gamma_quantile(shape(), q, true)).exp(); });
  }
  Tensor standard_draw(const Tensor& like, const Generator& generator) const override {
    // Uniform on a horizontal slice under the density.
    const Tensor reach = (shape() * math::log_gamma_noise(1 + shape(), like, generator)).exp();
    return reach * (2 * uniform_noise(like, generator) - 1);
  }
};

}  // namespace credence::dist
