#pragma once

#include <credence/distributions/continuous.h>

namespace credence::dist {

/// The distribution of an angle, with density proportional to exp(concentration cos(x - loc)).
///
/// Every real number is an angle, so log_prob() is periodic. Draws and quantiles lie in [-pi, pi], and the cdf starts
/// at -pi. The mean and variance are the circular ones. Draws carry implicit gradients.
class VonMises final : public Parametric<VonMises, ContinuousFamily> {
 public:
  VonMises(const Operand& loc, const Operand& concentration, Validate validate = Validate::kYes)
      : Parametric("VonMises", {loc, concentration}, {finite("loc"), finite("concentration")}, validate) {
    if (validate == Validate::kNo) return;
    require_all(this->concentration() >= 0, name(), "concentration", this->concentration(), "it must not be negative");
  }

  const Tensor& loc() const { return parameter(0); }
  const Tensor& concentration() const { return parameter(1); }

  Support support() const override { return Support::between(-kHalfTurn, Operand(kHalfTurn).to(options())); }
  Tensor mean() const override { return over_batch(wrapped(loc())); }
  /// 1 - E cos(X - loc).
  Tensor variance() const override { return over_batch(spread()); }
  Tensor mode() const override { return mean(); }
  Tensor entropy() const override { return over_batch(concentration() * spread() + log_normalizer()); }

 private:
  static constexpr double kHalfTurn = std::numbers::pi;

  static Tensor wrapped(const Tensor& angle);
  /// ATen's scaled Bessel functions have the wrong slope at exactly zero.
  Tensor nonzero_concentration() const { return concentration() + math::tiny_of(concentration()); }
  Tensor spread() const {
    return 1 - at::special_i1e(nonzero_concentration()) / at::special_i0e(nonzero_concentration());
  }
  Tensor log_normalizer() const { return at::special_i0e(nonzero_concentration()).log() + math::kLogTwoPi; }

  Tensor inner_log_density(const Tensor& x) const override {
    // Unlike cos - 1, the sine of half the angle keeps its digits near the mode.
    const Tensor sine = (x - loc()).mul_(0.5).sin();
    return at::addcmul(-log_normalizer(), sine.square(), concentration(), -2);
  }
  Tensor log_tail(const Tensor& x, bool upper) const override;
  Tensor draw(at::IntArrayRef shape, const Generator& generator) const override;
  Tensor log_arc(const Tensor& from, const Tensor& to) const;
};

}  // namespace credence::dist
