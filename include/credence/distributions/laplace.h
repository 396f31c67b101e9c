#pragma once

#include <credence/distributions/location_scale.h>

namespace credence::dist {

/// The Laplace, or double exponential, distribution.
class Laplace final : public Parametric<Laplace, LocationScaleFamily> {
 public:
  Laplace(const Operand& loc, const Operand& scale, Validate validate = Validate::kYes)
      : Parametric("Laplace", {loc, scale}, {finite("loc"), positive("scale")}, validate) {}

  Tensor mean() const override { return over_batch(loc()); }
  Tensor variance() const override { return scaled_variance(2); }
  Tensor mode() const override { return mean(); }
  Tensor entropy() const override { return scaled_entropy(1 + std::numbers::ln2); }

 private:
  Tensor energy(const Tensor& z) const override { return z.abs(); }
  Operand log_normalizer() const override { return std::numbers::ln2; }
  Tensor standard_tail(const Tensor& z, bool upper) const override {
    const Tensor left = z < 0;
    return math::tail_from(at::where(left, z, -z) - std::numbers::ln2, left, upper);
  }
  Tensor standard_quantile(const Tensor& p) const override {
    return at::where(p < 0.5, (2 * p).log(), -(2 * (1 - p)).log());
  }
  Tensor standard_draw(const Tensor& like, const Generator& generator) const override {
    // The difference of two exponentials needs no branch.
    const Tensor first = uniform_noise(like, generator);
    return (first / uniform_noise(like, generator)).log();
  }
};

}  // namespace credence::dist
