#pragma once

#include <credence/distributions/logits.h>
#include <credence/distributions/parametric.h>

namespace credence::dist {

/// log_softmax((logits + G) / temperature) for standard Gumbel noise G. Its density is that of the K - 1 differences
/// from the last element.
class ExpRelaxedOneHotCategorical final : public Parametric<ExpRelaxedOneHotCategorical> {
 public:
  ExpRelaxedOneHotCategorical(const Operand& temperature, const Tensor& logits, Validate validate = Validate::kYes);
  static ExpRelaxedOneHotCategorical from_probs(const Operand& temperature, const Tensor& probs) {
    return {temperature, category_logits_from_probs("ExpRelaxedOneHotCategorical", probs)};
  }

  const Tensor& temperature() const { return parameter(0); }
  const Tensor& logits() const { return parameter(1); }
  Tensor probs() const { return logits().softmax(-1); }

  Support support() const override;
  bool is_reparameterized() const override { return true; }

 private:
  Tensor draw(at::IntArrayRef shape, const Generator& generator) const override;
  Draw draw_with_density(at::IntArrayRef shape, const Generator& generator) const override;
  Tensor log_density(const Tensor& y) const override;
};

/// softmax((logits + G) / temperature): the Gumbel-softmax, or Concrete, distribution on the simplex. It tends to
/// OneHotCategorical(logits) as it cools.
class RelaxedOneHotCategorical final : public Parametric<RelaxedOneHotCategorical> {
 public:
  RelaxedOneHotCategorical(const Operand& temperature, const Tensor& logits, Validate validate = Validate::kYes);
  static RelaxedOneHotCategorical from_probs(const Operand& temperature, const Tensor& probs) {
    return {temperature, category_logits_from_probs("RelaxedOneHotCategorical", probs)};
  }

  const Tensor& temperature() const { return parameter(0); }
  const Tensor& logits() const { return parameter(1); }
  Tensor probs() const { return logits().softmax(-1); }

  Support support() const override;
  bool is_reparameterized() const override { return true; }

 private:
  Tensor draw(at::IntArrayRef shape, const Generator& generator) const override;
  Draw draw_with_density(at::IntArrayRef shape, const Generator& generator) const override;
  Tensor log_density(const Tensor& x) const override;

  ExpRelaxedOneHotCategorical in_logs() const { return {temperature(), logits(), Validate::kNo}; }
};

}  // namespace credence::dist
