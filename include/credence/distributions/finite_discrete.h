#pragma once

#include <credence/distributions/categorical.h>

namespace credence::dist {

/// outcomes[..., k] with probability softmax(logits)[..., k]. The outcomes increase strictly.
class FiniteDiscrete final : public Parametric<FiniteDiscrete> {
 public:
  FiniteDiscrete(const Tensor& outcomes, const Tensor& logits, Validate validate = Validate::kYes)
      : Parametric("FiniteDiscrete", unify("FiniteDiscrete", {outcomes, logits}), {1, 1}, {}) {
    require(category_shape(name(), "outcomes", outcomes) == category_shape(name(), "logits", logits),
            "FiniteDiscrete: outcomes has shape {} and logits {}; their last sizes must match", outcomes.sizes(),
            logits.sizes());
    if (validate == Validate::kNo) return;
    require_finite(name(), "outcomes", this->outcomes());
    const Tensor earlier = this->outcomes().slice(-1, 0, -1);
    require_all(earlier < this->outcomes().slice(-1, 1), name(), "outcomes", earlier, "the next must be greater");
    require_category_logits(name(), this->logits());
  }
  static FiniteDiscrete from_probs(const Tensor& outcomes, const Tensor& probs) {
    return {outcomes, category_logits_from_probs("FiniteDiscrete", probs)};
  }

  const Tensor& outcomes() const { return parameter(0); }
  const Tensor& logits() const { return parameter(1); }
  Tensor probs() const { return logits().softmax(-1); }

  Support support() const override {
    return {"finite set", std::nullopt, outcomes().select(-1, 0), outcomes().select(-1, -1)};
  }
  Tensor mean() const override { return (probs() * outcomes()).sum(-1); }
  Tensor variance() const override { return (probs() * (outcomes() - mean().unsqueeze(-1)).square()).sum(-1); }
  Tensor mode() const override { return look_up(outcomes(), index().mode()); }
  Tensor entropy() const override { return index().entropy(); }

 private:
  Categorical index() const { return Categorical(over_batch(logits(), 1), Validate::kNo); }
  /// Of the last outcome that is at most x; -1 before the first, and NaN for NaN.
  Tensor index_of(const Tensor& x) const {
    return at::where(x.isnan(), x.detach(), (outcomes() <= x.unsqueeze(-1)).sum(-1).type_as(x) - 1);
  }

  Tensor draw(at::IntArrayRef shape, const Generator& generator) const override {
    return look_up(outcomes().detach(), index().sample(shape, generator));
  }
  Tensor log_density(const Tensor& x) const override {
    const auto [is_outcome, which] = (outcomes() == x.unsqueeze(-1)).max(-1);
    return at::where(is_outcome, index().log_prob(which), log_impossible(x));
  }
  Tensor log_below(const Tensor& x) const override { return index().log_cdf(index_of(x)); }
  Tensor log_above(const Tensor& x) const override { return index().log_survival(index_of(x)); }
  Tensor value_at(const Tensor& p) const override { return look_up(outcomes(), index().quantile(p).to(at::kLong)); }
};

}  // namespace credence::dist
