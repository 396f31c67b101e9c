#pragma once

#include <credence/distributions/continuous.h>

namespace credence::dist {

/// The inverse Gaussian, or Wald, distribution with mean `loc`. Draws carry implicit gradients.
class InverseGaussian final : public Parametric<InverseGaussian, ContinuousFamily> {
 public:
  InverseGaussian(const Operand& loc, const Operand& concentration, Validate validate = Validate::kYes)
      : Parametric("InverseGaussian", {loc, concentration}, {positive("loc"), positive("concentration")}, validate) {}

  const Tensor& loc() const { return parameter(0); }
  const Tensor& concentration() const { return parameter(1); }

  Tensor mean() const override { return over_batch(loc()); }
  Tensor variance() const override { return loc().square() * loc() / concentration(); }
  Tensor mode() const override {
    const Tensor k = 1.5 * loc() / concentration();
    return loc() / ((1 + k * k).sqrt() + k);
  }
  Tensor entropy() const override;

 private:
  Interval interval() const override { return {0, kInfinity, loc()}; }
  Tensor inner_log_density(const Tensor& x) const override {
    const Tensor gap = x * loc().reciprocal() - 1;
    return (concentration().log() - math::kLogTwoPi) / 2 - 1.5 * x.log() - concentration() / 2 * gap * (gap / x);
  }
  Tensor log_tail(const Tensor& x, bool upper) const override;
  Tensor draw(at::IntArrayRef shape, const Generator& generator) const override;
};

}  // namespace credence::dist
