#pragma once

#include <credence/distributions/continuous.h>
#include <credence/replay/primitives.h>

namespace credence::dist {

/// The uniform distribution on [low, high].
class Uniform final : public Parametric<Uniform, ContinuousFamily> {
 public:
  Uniform(const Operand& low, const Operand& high, Validate validate = Validate::kYes)
      : Parametric("Uniform", {low, high}, {}, Validate::kNo) {
    // A finite, positive width passes all three checks.
    if (validate == Validate::kNo || replay::surely_between(this->high().detach() - this->low().detach(), 0, kInfinity))
      return;
    require_finite(name(), "low", this->low());
    require_finite(name(), "high", this->high());
    require_all(this->high() > this->low(), name(), "high", this->high(), "it must be above low");
  }

  const Tensor& low() const { return parameter(0); }
  const Tensor& high() const { return parameter(1); }

  Tensor mean() const override { return (low() + high()) / 2; }
  Tensor variance() const override { return width().square() / 12; }
  Tensor entropy() const override { return width().log(); }

 private:
  Tensor width() const { return high() - low(); }
  Interval interval() const override { return {low(), high(), mean(), true, true}; }
  Tensor inner_log_density(const Tensor& x) const override { return x * 0 - width().log(); }
  Tensor log_tail(const Tensor& x, bool upper) const override {
    const Tensor below = ((x - low()) / width()).log();
    const Tensor above = ((high() - x) / width()).log();
    return upper ? math::finer_tail(above, below) : math::finer_tail(below, above);
  }
  // The rounding of the width could carry a point past the end.
  Tensor inner_quantile(const Tensor& p) const override { return at::addcmul(low(), width(), p).clamp_max(high()); }
};

}  // namespace credence::dist
