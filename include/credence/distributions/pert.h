#pragma once

#include <credence/distributions/beta.h>

namespace credence::dist {

/// A beta distribution stretched over [low, high], with its mode at `peak`. A higher temperature makes it narrower.
class PERT final : public Parametric<PERT, ContinuousFamily> {
 public:
  PERT(const Operand& low, const Operand& peak, const Operand& high, const Operand& temperature = 4,
       Validate validate = Validate::kYes)
      : Parametric("PERT", {low, peak, high, temperature},
                   {finite("low"), finite("peak"), finite("high"), positive("temperature")}, validate) {
    if (validate == Validate::kNo) return;
    require_all(width() > 0, name(), "high", this->high(), "it must be above low");
    require_all((this->peak() >= this->low()).logical_and(this->peak() <= this->high()), name(), "peak", this->peak(),
                "it must lie in [low, high]");
  }

  const Tensor& low() const { return parameter(0); }
  const Tensor& peak() const { return parameter(1); }
  const Tensor& high() const { return parameter(2); }
  const Tensor& temperature() const { return parameter(3); }
  /// The law of (X - low) / (high - low).
  Beta unit() const {
    const Tensor slope = temperature() / width();
    return {1 + slope * (peak() - low()), 1 + slope * (high() - peak()), Validate::kNo};
  }

  Tensor mean() const override { return low() + width() * unit().mean(); }
  Tensor variance() const override { return width().square() * unit().variance(); }
  Tensor mode() const override { return over_batch(peak()); }
  Tensor entropy() const override { return unit().entropy() + width().log(); }

 private:
  Tensor width() const { return high() - low(); }

  Interval interval() const override { return {low(), high(), (low() + high()) / 2}; }
  Tensor inner_log_density(const Tensor& x) const override {
    // Each end is measured from its own bound, where it keeps its digits.
    const Tensor span = width();
    return unit().log_density_from(((x - low()) / span).log(), ((high() - x) / span).log()) - span.log();
  }
  Operand log_density_at_low() const override { return unit().log_prob(0) - width().log(); }
  Operand log_density_at_high() const override { return unit().log_prob(1) - width().log(); }
  Tensor log_tail(const Tensor& x, bool upper) const override {
    const Beta beta = unit();
    return math::beta_tail(beta.concentration1(), beta.concentration0(), (x - low()) / width(), (high() - x) / width(),
                           upper);
  }
  Tensor inner_quantile(const Tensor& p) const override { return low() + width() * unit().quantile(p); }
  Tensor draw(at::IntArrayRef shape, const Generator& generator) const override {
    return at::addcmul(low(), width(), unit().sample(shape, generator));
  }
};

}  // namespace credence::dist
