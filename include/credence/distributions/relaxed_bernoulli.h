#pragma once

#include <credence/distributions/guards.h>
#include <credence/distributions/logits.h>
#include <credence/distributions/parametric.h>

namespace credence::dist {

/// sigmoid((logits + L) / temperature) for a standard logistic L. It tends to Bernoulli(logits) as it cools.
class RelaxedBernoulli final : public Parametric<RelaxedBernoulli> {
 public:
  RelaxedBernoulli(const Operand& temperature, const Operand& logits, Validate validate = Validate::kYes)
      : Parametric("RelaxedBernoulli", {temperature, logits}) {
    if (validate == Validate::kNo) return;
    require_positive(name(), "temperature", this->temperature());
    require_finite(name(), "logits", this->logits());
  }
  static RelaxedBernoulli from_probs(const Operand& temperature, const Operand& probs) {
    const std::vector<Tensor> both = unify("RelaxedBernoulli", {temperature, probs});
    return {both[0], logits_from_probs("RelaxedBernoulli", both[1])};
  }

  const Tensor& temperature() const { return parameter(0); }
  const Tensor& logits() const { return parameter(1); }
  Tensor probs() const { return logits().sigmoid(); }

  Support support() const override { return Support::between(0, 1); }
  bool is_reparameterized() const override { return true; }

 private:
  static Tensor logit(const Tensor& p) { return (p / (1 - p)).log(); }
  static Tensor log_logistic_density(const Tensor& z) { return -z - 2 * math::softplus(-z); }
  /// Kept off the ends, where the density may be infinite.
  static Tensor squashed(const Tensor& u) { return u.sigmoid().clamp(tiny_of(u), 1 - (epsilon_of(u) / 2)); }

  Tensor draw(at::IntArrayRef shape, const Generator& generator) const override {
    return squashed((logits() + logit(uniform_noise(like(shape), generator))) / temperature());
  }
  // From the noise, so that it stays right where the sigmoid saturates.
  Draw draw_with_density(at::IntArrayRef shape, const Generator& generator) const override {
    const Tensor noise = logit(uniform_noise(like(shape), generator));
    const Tensor u = (logits() + noise) / temperature();
    return {squashed(u), temperature().log() + log_logistic_density(noise) - log_logistic_density(u)};
  }
  Tensor log_density(const Tensor& x) const override {
    const auto inside = [this](const Tensor& y) {
      const Tensor rest = 1 - y;
      return temperature().log() + log_logistic_density(temperature() * (y / rest).log() - logits()) - (y * rest).log();
    };
    const Tensor is_inside = (x > 0).logical_and(x < 1);
    if (surely(is_inside)) return inside(x);
    // At a distance d from an end, the density is temperature exp(-+logits) d^(temperature - 1).
    const Tensor at_end = temperature().log() + at::where(x == 0, -logits(), logits()) +
                          weighted_log(temperature().detach() - 1, at::full_like(x, -kInfinity));
    return where_inside(is_inside, x, 0.5, inside, at::where((x == 0).logical_or(x == 1), at_end, log_impossible(x)));
  }
  /// log sigmoid(sign z), for the logistic z that gives x.
  Tensor log_tail(const Tensor& x, double sign) const {
    const auto inside = [&](const Tensor& y) { return -math::softplus(sign * (logits() - temperature() * logit(y))); };
    return where_inside((x > 0).logical_and(x < 1), x, 0.5, inside,
                        at::where(sign > 0 ? x >= 1 : x <= 0, 0, log_impossible(x)));
  }
  Tensor log_below(const Tensor& x) const override { return log_tail(x, 1); }
  Tensor log_above(const Tensor& x) const override { return log_tail(x, -1); }
  Tensor value_at(const Tensor& p) const override { return at::sigmoid((logits() + logit(p)) / temperature()); }
};

}  // namespace credence::dist
