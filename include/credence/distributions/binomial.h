#pragma once

#include <credence/distributions/count_noise.h>
#include <credence/distributions/counting.h>
#include <credence/math/special.h>
#include <credence/math/stirling.h>

namespace credence::dist {

/// log C(n, k).
inline Tensor log_choose(const Tensor& n, const Tensor& k) {
  return (n + 1).lgamma() - (k + 1).lgamma() - (n - k + 1).lgamma();
}

/// The number of successes in `total_count` trials, each with probability sigmoid(logits).
class Binomial final : public Counting<Binomial> {
 public:
  Binomial(const Operand& total_count, const Operand& logits, Validate validate = Validate::kYes)
      : Counting("Binomial", {total_count, logits}) {
    if (validate == Validate::kNo) return;
    require_count(name(), "total_count", this->total_count());
    require_logits(name(), "logits", this->logits());
  }
  static Binomial from_probs(const Operand& total_count, const Operand& probs) {
    const std::vector<Tensor> both = unify("Binomial", {total_count, probs});
    return {both[0], logits_from_probs("Binomial", both[1])};
  }

  const Tensor& total_count() const { return parameter(0); }
  const Tensor& logits() const { return parameter(1); }
  Tensor probs() const { return logits().sigmoid(); }

  Tensor mean() const override { return total_count() * probs(); }
  Tensor variance() const override { return mean() * at::sigmoid(-logits()); }
  Tensor mode() const override { return at::minimum(((total_count() + 1) * probs()).floor(), total_count()); }

 private:
  CountRange range() const override { return {.total = total_count()}; }
  Tensor draw(at::IntArrayRef shape, const Generator& generator) const override {
    return binomial_noise(total_count(), logits(), like(shape), generator);
  }
  Tensor log_mass(const Tensor& k) const override {
    if (!math::is_modest(total_count(), k)) return math::log_binomial(k, total_count() - k, logits());
    return log_choose(total_count(), k) - weighted_log(k, math::softplus(-logits())) -
           weighted_log(total_count() - k, math::softplus(logits()));
  }
  Tensor log_tail(const Tensor& k, TailSide side) const override {
    const Tensor failure = at::sigmoid(-logits());
    return side == TailSide::kBelow ? math::log_beta_inc(total_count() - k, k + 1, failure, probs())
                                    : math::log_beta_inc(k + 1, total_count() - k, probs(), failure);
  }
};

}  // namespace credence::dist
