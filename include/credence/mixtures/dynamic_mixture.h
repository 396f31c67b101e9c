#pragma once

#include <credence/distributions/cauchy.h>
#include <credence/distributions/generalized_pareto.h>
#include <credence/distributions/weibull.h>

namespace credence::dist {

/// Frigessi, Haug and Rue's model of positive values with a heavy tail, which needs no threshold. Its density is
/// ((1 - w(x)) f(x) + w(x) g(x)) / Z, for a Weibull body f, a generalised Pareto tail g from 0, and a Cauchy cdf w.
class DynamicMixture final : public Parametric<DynamicMixture, ContinuousFamily> {
 public:
  DynamicMixture(const Operand& body_concentration, const Operand& body_scale, const Operand& weight_loc,
                 const Operand& weight_scale, const Operand& tail_scale, const Operand& tail_concentration,
                 Validate validate = Validate::kYes);
  /// The tail's loc must be 0.
  DynamicMixture(const Weibull& body, const Cauchy& weight, const GeneralizedPareto& tail);

  [[nodiscard]] Weibull body() const { return {parameter(0), parameter(1), Validate::kNo}; }
  [[nodiscard]] Cauchy weight() const { return {parameter(2), parameter(3), Validate::kNo}; }
  [[nodiscard]] GeneralizedPareto tail() const { return {0, parameter(4), parameter(5), Validate::kNo}; }
  /// log Z.
  [[nodiscard]] Tensor log_normalizer() const;

  [[nodiscard]] Tensor mean() const override;
  [[nodiscard]] Tensor variance() const override;

 private:
  [[nodiscard]] Interval interval() const override { return {0, kInfinity, 1}; }
  [[nodiscard]] Tensor inner_log_density(const Tensor& x) const override;
  [[nodiscard]] Operand log_density_at_low() const override;
  [[nodiscard]] Tensor log_tail(const Tensor& x, bool upper) const override;
  [[nodiscard]] Tensor probability_below(const Tensor& x) const override;
  [[nodiscard]] Tensor inner_quantile(const Tensor& p) const override;
  [[nodiscard]] Tensor draw(at::IntArrayRef shape, const Generator& generator) const override;
};

}  // namespace credence::dist
