#pragma once

#include <credence/distributions/continuous.h>

namespace credence::dist {

/// The exponential distribution with mean 1 / rate.
class Exponential final : public Parametric<Exponential, ContinuousFamily> {
 public:
  explicit Exponential(const Operand& rate, Validate validate = Validate::kYes)
      : Parametric("Exponential", {rate}, {positive("rate")}, validate) {}

  const Tensor& rate() const { return parameter(0); }

  Tensor mean() const override { return rate().reciprocal(); }
  Tensor variance() const override { return mean().square(); }
  Tensor mode() const override { return over_batch(0); }
  Tensor entropy() const override { return 1 - rate().log(); }

 private:
  Interval interval() const override { return {0, kInfinity, 1, true}; }
  Tensor inner_log_density(const Tensor& x) const override { return rate().log() - rate() * x; }
  Tensor log_tail(const Tensor& x, bool upper) const override { return math::exponential_tail(rate() * x, upper); }
  Tensor inner_quantile(const Tensor& p) const override { return at::log1p(-p) / -rate(); }
  Tensor draw(at::IntArrayRef shape, const Generator& generator) const override {
    return uniform_noise(like(shape), generator).log() / -rate();
  }
};

}  // namespace credence::dist
