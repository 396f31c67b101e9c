#pragma once

#include <credence/distributions/bernoulli.h>
#include <credence/distributions/count_noise.h>

namespace credence::dist {

/// The number of failures before the first success, which has probability p = sigmoid(logits): P(k) = (1 - p)^k p.
class Geometric final : public Counting<Geometric> {
 public:
  explicit Geometric(const Operand& logits, Validate validate = Validate::kYes) : Counting("Geometric", {logits}) {
    if (validate == Validate::kNo) return;
    require_all(this->logits() > -kInfinity, name(), "logits", this->logits(), "a success must be possible");
  }
  static Geometric from_probs(const Operand& probs) {
    return Geometric(logits_from_probs("Geometric", unify("Geometric", {probs}).front()));
  }

  const Tensor& logits() const { return parameter(0); }
  Tensor probs() const { return logits().sigmoid(); }

  Tensor mean() const override { return (-logits()).exp(); }
  Tensor variance() const override { return mean() / probs(); }
  Tensor mode() const override { return at::zeros_like(logits()); }
  Tensor entropy() const override { return Bernoulli(logits(), Validate::kNo).entropy() / probs(); }

 private:
  Tensor draw(at::IntArrayRef shape, const Generator& generator) const override {
    return geometric_noise(logits(), like(shape), generator);
  }
  Tensor log_mass(const Tensor& k) const override {
    return -(weighted_log(k, math::softplus(logits())) + math::softplus(-logits()));
  }
  Tensor log_tail(const Tensor& k, TailSide side) const override {
    const Tensor above = (-1 - k) * math::softplus(logits());
    return side == TailSide::kAbove ? above : math::log1m_exp(above);
  }
};

}  // namespace credence::dist
