#include <ATen/ATen.h>
#include <credence/core/random.h>
#include <credence/distributions/bernoulli.h>
#include <credence/math/functions.h>

#include <limits>

namespace credence::dist {

Bernoulli::Bernoulli(const Operand& logits, Validate validate)
    : Family(logits.tensor().sizes().vec(), {}, unify("Bernoulli", {logits})) {
  if (validate == Validate::kNo) return;
  require_all(this->logits().isnan().logical_not(), "Bernoulli", "logits", this->logits(), "it must be a number");
}

Bernoulli Bernoulli::from_probs(const Operand& probs) {
  const Tensor p = unify("Bernoulli", {probs}).front();
  require_all((p >= 0).logical_and(p <= 1), "Bernoulli", "probs", p, "it must lie in [0, 1]");
  return Bernoulli(p.log() - at::log1p(-p), Validate::kNo);
}

Tensor Bernoulli::probs() const { return logits().sigmoid(); }
Tensor Bernoulli::mean() const { return probs(); }
Tensor Bernoulli::variance() const { return probs() * at::sigmoid(-logits()); }
Tensor Bernoulli::mode() const { return (logits() > 0).type_as(logits()); }

Tensor Bernoulli::entropy() const {
  const Tensor size = logits().abs().clamp_max(1e4);  // beyond that both terms are zero
  return math::softplus(-size) + size * at::sigmoid(-size);
}

Distribution Bernoulli::map_batch(const BatchMap& map) const { return Bernoulli(map(logits()), Validate::kNo); }

Tensor Bernoulli::draw(at::IntArrayRef shape, const Generator& generator) const {
  return (uniform_noise(math::expand_front(logits(), shape), generator) < probs()).type_as(logits());
}

Tensor Bernoulli::log_density(const Tensor& value) const {
  const Tensor is_one = value == 1;
  const Tensor inside = -math::softplus(at::where(is_one, -logits(), logits())).type_as(value);
  return at::where(is_one.logical_or(value == 0), inside, -std::numeric_limits<double>::infinity());
}

Tensor Bernoulli::probability_below(const Tensor& value) const {
  return at::where(value >= 1, 1, (value >= 0).type_as(value) * at::sigmoid(-logits()));
}

Tensor Bernoulli::value_at(const Tensor& probability) const {
  return (probability > at::sigmoid(-logits())).type_as(probability);
}

}  // namespace credence::dist
