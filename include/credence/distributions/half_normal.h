#pragma once

#include <credence/distributions/continuous.h>

namespace credence::dist {

/// The law of scale |Z|, where Z is a standard normal.
class HalfNormal final : public Parametric<HalfNormal, ContinuousFamily> {
 public:
  explicit HalfNormal(const Operand& scale, Validate validate = Validate::kYes)
      : Parametric("HalfNormal", {scale}, {positive("scale")}, validate) {}

  const Tensor& scale() const { return parameter(0); }

  Tensor mean() const override { return scale() * std::sqrt(2 / std::numbers::pi); }
  Tensor variance() const override { return scale().square() * (1 - (2 / std::numbers::pi)); }
  Tensor mode() const override { return over_batch(0); }
  Tensor entropy() const override { return log_normalizer() + 0.5; }

 private:
  Tensor log_normalizer() const { return scale().log() + 0.5 * std::log(std::numbers::pi / 2); }

  Interval interval() const override { return {0, kInfinity, 1, true}; }
  Tensor inner_log_density(const Tensor& x) const override {
    const Tensor z = x * scale().reciprocal();
    return z * z * -0.5 - log_normalizer();
  }
  Tensor log_tail(const Tensor& x, bool upper) const override { return math::half_normal_tail(x / scale(), upper); }
  Tensor inner_quantile(const Tensor& p) const override { return scale() * math::half_normal_quantile(p, 1 - p); }
  Tensor draw(at::IntArrayRef shape, const Generator& generator) const override {
    return scale() * normal_noise(like(shape), generator).abs();
  }
};

}  // namespace credence::dist
