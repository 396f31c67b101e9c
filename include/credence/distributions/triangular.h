#pragma once

#include <credence/distributions/continuous.h>

namespace credence::dist {

/// The density that rises in a straight line from `low` to `peak`, and falls in one to `high`.
class Triangular final : public Parametric<Triangular, ContinuousFamily> {
 public:
  Triangular(const Operand& low, const Operand& high, const Operand& peak, Validate validate = Validate::kYes)
      : Parametric("Triangular", {low, high, peak}, {finite("low"), finite("high"), finite("peak")}, validate) {
    if (validate == Validate::kNo) return;
    require_all(width() > 0, name(), "high", this->high(), "it must be above low");
    require_all((rise() >= 0).logical_and(fall() >= 0), name(), "peak", this->peak(), "it must lie in [low, high]");
  }

  const Tensor& low() const { return parameter(0); }
  const Tensor& high() const { return parameter(1); }
  const Tensor& peak() const { return parameter(2); }

  Tensor mean() const override { return (low() + high() + peak()) / 3; }
  Tensor variance() const override { return (width().square() - rise() * fall()) / 18; }
  Tensor mode() const override { return over_batch(peak()); }
  Tensor entropy() const override { return over_batch(0.5 + (width() / 2).log()); }

 private:
  Tensor width() const { return high() - low(); }
  Tensor rise() const { return peak() - low(); }
  Tensor fall() const { return high() - peak(); }
  /// The density as a share of that at the peak.
  Tensor height(const Tensor& x) const {
    const Tensor left = x < peak();
    return at::where(left, x - low(), high() - x) / at::where(left, rise(), fall()).type_as(x);
  }

  Interval interval() const override { return {low(), high(), mean()}; }
  Tensor inner_log_density(const Tensor& x) const override { return (height(x) * (2 / width())).log(); }
  Operand log_density_at_low() const override { return power_limit(rise(), (2 / width()).log()); }
  Operand log_density_at_high() const override { return power_limit(fall(), (2 / width()).log()); }
  Tensor log_tail(const Tensor& x, bool upper) const override {
    const Tensor left = x < peak();
    const Tensor h = height(x);
    // The mass between x and the bound on its side of the peak, and the rest.
    const Tensor corner = (h * at::where(left, x - low(), high() - x) / width()).log();
    const Tensor rest =
        (at::where(left, fall() + (peak() - x) * (1 + h), rise() + (x - peak()) * (1 + h)) / width()).log();
    const Tensor in_corner = upper ? left.logical_not() : left;
    return math::finer_tail(at::where(in_corner, corner, rest), at::where(in_corner, rest, corner));
  }
  Tensor inner_quantile(const Tensor& p) const override {
    const Tensor left = p * width() < rise();
    const Tensor distance = (at::where(left, p * rise(), (1 - p) * fall()) * width()).sqrt();
    return at::where(left, low() + distance, high() - distance);
  }
};

}  // namespace credence::dist
