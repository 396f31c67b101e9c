#pragma once

#include <credence/distributions/exp_gamma.h>

namespace credence::dist {

/// The log of an InverseGamma(concentration, scale) variable.
class ExpInverseGamma final : public Parametric<ExpInverseGamma, ContinuousFamily> {
 public:
  ExpInverseGamma(const Operand& concentration, const Operand& scale, Validate validate = Validate::kYes)
      : Parametric("ExpInverseGamma", {concentration, scale}, {positive("concentration"), positive("scale")},
                   validate) {}

  const Tensor& concentration() const { return parameter(0); }
  const Tensor& scale() const { return parameter(1); }
  /// The law of -X.
  ExpGamma negated() const { return {concentration(), scale(), Validate::kNo}; }

  Tensor mean() const override { return -negated().mean(); }
  Tensor variance() const override { return negated().variance(); }
  Tensor mode() const override { return -negated().mode(); }
  Tensor entropy() const override { return negated().entropy(); }

 private:
  Tensor inner_log_density(const Tensor& x) const override { return negated().log_prob(-x); }
  Tensor log_tail(const Tensor& x, bool upper) const override {
    return math::log_gamma_tail(concentration(), scale().log() - x, !upper);
  }
  Tensor inner_quantile(const Tensor& p) const override {
    return scale().log() - math::log_gamma_quantile(concentration(), p, true);
  }
  Tensor draw(at::IntArrayRef shape, const Generator& generator) const override {
    return -negated().sample(shape, generator);
  }
};

}  // namespace credence::dist
