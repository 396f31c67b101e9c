#pragma once

#include <credence/distributions/continuous.h>

namespace credence::dist {

/// Normal(loc, scale) given that it lies in [low, high]. Either bound may be infinite, and the interval may be narrow,
/// or any distance into a tail.
class TruncatedNormal final : public Parametric<TruncatedNormal, ContinuousFamily> {
 public:
  TruncatedNormal(const Operand& loc, const Operand& scale, const Operand& low, const Operand& high,
                  Validate validate = Validate::kYes)
      : Parametric("TruncatedNormal", {loc, scale, low, high},
                   {finite("loc"), positive("scale"), unchecked("low"), unchecked("high")}, validate) {
    if (validate == Validate::kNo) return;
    require_all(this->low() < kInfinity, name(), "low", this->low(), "it must be finite or -inf");
    require_all(this->high() > this->low(), name(), "high", this->high(), "it must be above low");
  }

  const Tensor& loc() const { return parameter(0); }
  const Tensor& scale() const { return parameter(1); }
  const Tensor& low() const { return parameter(2); }
  const Tensor& high() const { return parameter(3); }

  Support support() const override;
  Tensor mean() const override;
  Tensor variance() const override;
  Tensor mode() const override { return over_batch(at::clamp(loc(), low(), high())); }
  Tensor entropy() const override;

 private:
  Interval interval() const override;
  Tensor inner_log_density(const Tensor& x) const override;
  Tensor log_tail(const Tensor& x, bool upper) const override;
  Tensor inner_quantile(const Tensor& p) const override;
};

}  // namespace credence::dist
