#pragma once

#include <credence/distributions/counting.h>

namespace credence::dist {

/// P(k) = k^-power / zeta(power) for k = 1, 2, ..., where power > 1.
class Zipf final : public Counting<Zipf> {
 public:
  explicit Zipf(const Operand& power, Validate validate = Validate::kYes);

  const Tensor& power() const { return parameter(0); }

  Tensor mean() const override { return moment(1); }
  Tensor variance() const override;
  Tensor mode() const override { return at::ones_like(power()); }
  Tensor entropy() const override;

 private:
  CountRange range() const override { return {.first = 1}; }
  Tensor draw(at::IntArrayRef shape, const Generator& generator) const override;
  Tensor log_mass(const Tensor& k) const override;
  Tensor log_tail(const Tensor& k, TailSide side) const override;

  Tensor moment(double order) const;
};

}  // namespace credence::dist
