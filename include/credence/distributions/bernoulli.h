#pragma once

#include <credence/distributions/counting.h>

namespace credence::dist {

/// 1 with probability sigmoid(logits), and otherwise 0. Draws have the dtype of the logits.
class Bernoulli final : public Counting<Bernoulli> {
 public:
  explicit Bernoulli(const Operand& logits, Validate validate = Validate::kYes) : Counting("Bernoulli", {logits}) {
    if (validate == Validate::kYes) require_logits(name(), "logits", this->logits());
  }
  static Bernoulli from_probs(const Operand& probs) {
    return Bernoulli(logits_from_probs("Bernoulli", unify("Bernoulli", {probs}).front()), Validate::kNo);
  }

  const Tensor& logits() const { return parameter(0); }
  Tensor probs() const { return logits().sigmoid(); }

  Tensor mean() const override { return probs(); }
  Tensor variance() const override { return probs() * at::sigmoid(-logits()); }
  Tensor mode() const override { return (logits() > 0).type_as(logits()); }
  Tensor entropy() const override {
    const Tensor size = logits().abs().clamp_max(1e4);  // beyond that both terms are zero
    return math::softplus(-size) + size * at::sigmoid(-size);
  }

 private:
  CountRange range() const override { return {.last = 1}; }
  Tensor draw(at::IntArrayRef shape, const Generator& generator) const override {
    return (uniform_noise(like(shape), generator) < probs()).type_as(logits());
  }
  Tensor log_mass(const Tensor& k) const override { return -math::softplus(logits() * at::rsub(k, 1, 2)).type_as(k); }
  Tensor log_tail(const Tensor& k, TailSide side) const override {
    return log_mass(side == TailSide::kBelow ? k : k + 1);
  }
  Tensor value_at(const Tensor& p) const override { return (p > probability_below(at::zeros_like(p))).type_as(p); }
};

}  // namespace credence::dist
