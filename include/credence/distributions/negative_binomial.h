#pragma once

#include <credence/distributions/count_noise.h>
#include <credence/distributions/counting.h>
#include <credence/math/special.h>
#include <credence/math/stirling.h>

namespace credence::dist {

/// The number of successes, each with probability sigmoid(logits), before `total_count` failures. That count may be
/// any positive number.
class NegativeBinomial final : public Counting<NegativeBinomial> {
 public:
  NegativeBinomial(const Operand& total_count, const Operand& logits, Validate validate = Validate::kYes)
      : Counting("NegativeBinomial", {total_count, logits}) {
    if (validate == Validate::kNo) return;
    require_positive(name(), "total_count", this->total_count());
    require_all(this->logits() < kInfinity, name(), "logits", this->logits(), "a failure must be possible");
  }
  static NegativeBinomial from_probs(const Operand& total_count, const Operand& probs) {
    const std::vector<Tensor> both = unify("NegativeBinomial", {total_count, probs});
    return {both[0], logits_from_probs("NegativeBinomial", both[1])};
  }

  const Tensor& total_count() const { return parameter(0); }
  const Tensor& logits() const { return parameter(1); }
  Tensor probs() const { return logits().sigmoid(); }

  Tensor mean() const override { return total_count() * logits().exp(); }
  Tensor variance() const override { return mean() * (1 + logits().exp()); }
  Tensor mode() const override { return ((total_count() - 1).clamp_min(0) * logits().exp()).floor(); }

 private:
  Tensor draw(at::IntArrayRef shape, const Generator& generator) const override {
    return negative_binomial_noise(total_count(), logits(), like(shape), generator);
  }
  Tensor log_mass(const Tensor& k) const override {
    if (!math::is_modest(total_count(), k) || !math::is_modest(k))
      return math::log_binomial(k, total_count(), logits()) - (k / total_count()).log1p();
    const Tensor constant = at::addcmul(total_count().lgamma(), total_count(), math::softplus(logits()));
    return (total_count() + k).lgamma() - (k + 1).lgamma() - constant - weighted_log(k, math::softplus(-logits()));
  }
  Tensor log_tail(const Tensor& k, TailSide side) const override {
    const Tensor failure = at::sigmoid(-logits());
    return side == TailSide::kBelow ? math::log_beta_inc(total_count(), k + 1, failure, probs())
                                    : math::log_beta_inc(k + 1, total_count(), probs(), failure);
  }
};

}  // namespace credence::dist
