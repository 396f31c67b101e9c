#pragma once

#include <credence/distributions/count_noise.h>
#include <credence/distributions/counting.h>
#include <credence/math/special.h>
#include <credence/math/stirling.h>

namespace credence::dist {

/// The number of events, when `rate` are expected: P(k) = rate^k exp(-rate) / k!.
class Poisson final : public Counting<Poisson> {
 public:
  explicit Poisson(const Operand& rate, Validate validate = Validate::kYes) : Counting("Poisson", {rate}) {
    if (validate == Validate::kNo) return;
    require_all((this->rate() >= 0).logical_and(this->rate() < kInfinity), name(), "rate", this->rate(),
                "it must be finite and not negative");
  }

  const Tensor& rate() const { return parameter(0); }

  Tensor mean() const override { return rate(); }
  Tensor variance() const override { return rate(); }
  Tensor mode() const override { return rate().floor(); }

 private:
  Tensor draw(at::IntArrayRef shape, const Generator& generator) const override {
    return poisson_noise(rate(), like(shape), generator);
  }
  Tensor log_mass(const Tensor& k) const override {
    const bool has_events = replay::surely_between(rate(), 0, kInfinity);
    return math::log_poisson(k, rate(), (has_events ? rate() : at::where(k > 0, rate(), 1).type_as(k)).log());
  }
  Tensor log_tail(const Tensor& k, TailSide side) const override {
    return side == TailSide::kBelow ? math::log_gamma_q(k + 1, rate()) : math::log_gamma_p(k + 1, rate());
  }
};

}  // namespace credence::dist
