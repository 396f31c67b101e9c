#pragma once

#include <credence/distributions/location_scale.h>

namespace credence::dist {

/// The Gumbel distribution of maxima, with cdf exp(-exp(-(x - loc) / scale)).
class Gumbel final : public Parametric<Gumbel, LocationScaleFamily> {
 public:
  Gumbel(const Operand& loc, const Operand& scale, Validate validate = Validate::kYes)
      : Parametric("Gumbel", {loc, scale}, {finite("loc"), positive("scale")}, validate) {}

  Tensor mean() const override { return located(std::numbers::egamma); }
  Tensor variance() const override { return scaled_variance(std::numbers::pi * std::numbers::pi / 6); }
  Tensor mode() const override { return over_batch(loc()); }
  Tensor entropy() const override { return scaled_entropy(1 + std::numbers::egamma); }

 private:
  Tensor energy(const Tensor& z) const override { return z + (-z).exp(); }
  Tensor standard_tail(const Tensor& z, bool upper) const override { return math::log_exponential_tail(-z, !upper); }
  Tensor standard_quantile(const Tensor& p) const override { return -(-p.log()).log(); }
};

}  // namespace credence::dist
