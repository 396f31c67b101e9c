#pragma once

#include <credence/distributions/continuous.h>

namespace credence::dist {

/// The distribution with survival function (scale / x)^concentration, for x >= scale.
class Pareto final : public Parametric<Pareto, ContinuousFamily> {
 public:
  Pareto(const Operand& concentration, const Operand& scale, Validate validate = Validate::kYes)
      : Parametric("Pareto", {concentration, scale}, {positive("concentration"), positive("scale")}, validate) {}

  const Tensor& concentration() const { return parameter(0); }
  const Tensor& scale() const { return parameter(1); }

  Tensor mean() const override {
    return moment(concentration() > 1, concentration(), 2, [&](const Tensor& a) { return scale() * a / (a - 1); });
  }
  Tensor variance() const override {
    return moment(concentration() > 2, concentration(), 3,
                  [&](const Tensor& a) { return (scale() / (a - 1)).square() * a / (a - 2); });
  }
  Tensor mode() const override { return over_batch(scale()); }
  Tensor entropy() const override { return (scale() / concentration()).log() + 1 / concentration() + 1; }

 private:
  Interval interval() const override { return {scale(), kInfinity, 2 * scale(), true}; }
  Tensor inner_log_density(const Tensor& x) const override {
    return (concentration() / scale()).log() - (concentration() + 1) * (x * scale().reciprocal()).log();
  }
  Tensor log_tail(const Tensor& x, bool upper) const override {
    return math::exponential_tail(concentration() * ((x - scale()) / scale()).log1p(), upper);
  }
  Tensor inner_quantile(const Tensor& p) const override { return scale() * (at::log1p(-p) / -concentration()).exp(); }
  Tensor draw(at::IntArrayRef shape, const Generator& generator) const override {
    return scale() * (uniform_noise(like(shape), generator).log() / -concentration()).exp();
  }
};

}  // namespace credence::dist
