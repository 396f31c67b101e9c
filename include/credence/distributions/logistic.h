#pragma once

#include <credence/distributions/location_scale.h>

namespace credence::dist {

/// The distribution with cdf sigmoid((x - loc) / scale).
class Logistic final : public Parametric<Logistic, LocationScaleFamily> {
 public:
  Logistic(const Operand& loc, const Operand& scale, Validate validate = Validate::kYes)
      : Parametric("Logistic", {loc, scale}, {finite("loc"), positive("scale")}, validate) {}

  Tensor mean() const override { return over_batch(loc()); }
  Tensor variance() const override { return scaled_variance(std::numbers::pi * std::numbers::pi / 3); }
  Tensor mode() const override { return mean(); }
  Tensor entropy() const override { return scaled_entropy(2); }

 private:
  Tensor energy(const Tensor& z) const override { return 2 * math::softplus(z) - z; }
  Tensor standard_tail(const Tensor& z, bool upper) const override { return math::logistic_tail(z, upper); }
  Tensor standard_quantile(const Tensor& p) const override { return (p / (1 - p)).log(); }
};

}  // namespace credence::dist
