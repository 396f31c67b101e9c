#include <ATen/ATen.h>
#include <credence/core/error.h>
#include <credence/core/random.h>
#include <credence/distributions/categorical.h>
#include <credence/math/functions.h>

#include <limits>

namespace credence::dist {
namespace {

Shape categorical_batch(const Tensor& logits) {
  require(logits.defined() && logits.dim() > 0 && logits.sizes().back() > 0,
          "Categorical: logits has shape {}; its last dimension must hold at least one category", logits.sizes());
  return logits.sizes().slice(0, logits.dim() - 1).vec();
}

}  // namespace

Categorical::Categorical(const Tensor& logits, Validate validate)
    : Family(categorical_batch(logits), {}, unify("Categorical", {logits})) {
  if (validate == Validate::kNo) return;
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  const Tensor some_mass = this->logits().amax(-1, /*keepdim=*/true) != -kInfinity;
  require_all((logits < kInfinity).logical_and(some_mass), "Categorical", "logits", logits,
              "it must be finite, or -inf beside a finite one");
}

Categorical Categorical::from_probs(const Tensor& probs) {
  const Tensor p = unify("Categorical", {probs}).front();
  require_all((p >= 0).logical_and(p.isfinite()), "Categorical", "probs", p, "it must be finite and not negative");
  require_positive("Categorical", "the sum of probs", p.sum(-1));
  return Categorical(p.log(), Validate::kNo);
}

Tensor Categorical::probs() const { return logits().softmax(-1); }
Tensor Categorical::log_probs() const { return logits().log_softmax(-1); }
Tensor Categorical::values() const { return at::arange(categories(), options()); }
Tensor Categorical::mean() const { return (probs() * values()).sum(-1); }
Tensor Categorical::variance() const { return (probs() * (values() - mean().unsqueeze(-1)).square()).sum(-1); }
Tensor Categorical::mode() const { return logits().argmax(-1); }

// The clamp keeps 0 log 0 at zero; exp() of anything below it is zero already.
Tensor Categorical::entropy() const { return -(probs() * log_probs().clamp_min(-1e4)).sum(-1); }

Distribution Categorical::map_batch(const BatchMap& map) const { return Categorical(map(logits()), Validate::kNo); }

Tensor Categorical::draw(at::IntArrayRef shape, const Generator& generator) const {
  // In float32 a uniform number could not resolve rare categories.
  const Tensor cumulative = logits().detach().to(at::kDouble).softmax(-1).cumsum(-1);
  const Tensor total = cumulative.select(-1, -1);
  const Tensor level = total * uniform_noise(math::expand_front(total, shape), generator);
  if (batch_shape().empty()) return at::searchsorted(cumulative, level, false, /*right=*/true);
  return (cumulative <= level.unsqueeze(-1)).sum(-1);
}

Tensor Categorical::log_density(const Tensor& value) const {
  const Tensor index = value.nan_to_num().clamp(0, categories() - 1).floor();
  const auto pair = at::broadcast_tensors({log_probs(), index.to(at::kLong).unsqueeze(-1)});
  const Tensor inside = pair[0].gather(-1, pair[1].narrow(-1, 0, 1)).squeeze(-1);
  return at::where(index == value, inside, -std::numeric_limits<double>::infinity());
}

Tensor Categorical::probability_below(const Tensor& value) const {
  return (probs() * (values() <= value.unsqueeze(-1))).sum(-1).clamp_max(1);
}

Tensor Categorical::value_at(const Tensor& probability) const {
  const Tensor cumulative = probs().cumsum(-1);
  return (cumulative < probability.unsqueeze(-1) * cumulative.narrow(-1, -1, 1)).sum(-1).type_as(probability);
}

}  // namespace credence::dist
