#include <credence/distributions/categorical.h>

namespace credence::dist {

Categorical::Categorical(const Tensor& logits, Validate validate)
    : Counting("Categorical", unify("Categorical", {logits}),
               {std::ssize(category_shape("Categorical", "logits", logits))}, {}) {
  if (validate == Validate::kYes) require_category_logits(name(), this->logits());
}

Categorical Categorical::from_probs(const Tensor& probs) {
  return Categorical(category_logits_from_probs("Categorical", probs), Validate::kNo);
}

Tensor Categorical::mean() const { return (probs() * values()).sum(-1); }
Tensor Categorical::variance() const { return (probs() * (values() - mean().unsqueeze(-1)).square()).sum(-1); }
Tensor Categorical::mode() const { return logits().argmax(-1); }

// The clamp keeps 0 log 0 at zero; exp() of anything below it is zero already.
Tensor Categorical::entropy() const { return -(probs() * log_probs().clamp_min(-1e4)).sum(-1); }

Tensor Categorical::draw(at::IntArrayRef shape, const Generator& generator) const {
  // In float32 a uniform number could not resolve rare categories.
  const Tensor cumulative = logits().detach().to(at::kDouble).softmax(-1).cumsum(-1);
  const Tensor total = cumulative.select(-1, -1);
  const Tensor level = total * uniform_noise(math::expand_front(total, shape), generator);
  if (batch_shape().empty()) return at::searchsorted(cumulative, level, false, /*right=*/true);
  return (cumulative <= level.unsqueeze(-1)).sum(-1);
}

Tensor Categorical::log_mass(const Tensor& k) const {
  const Tensor index = k.to(at::kLong);
  // One table for all values: its gradient then needs no row for each.
  if (batch_shape().empty()) return log_probs().take(index);
  return look_up(logits(), index) - math::log_sum_exp(logits(), -1);  // ATen's log_softmax is slow on short rows
}

Tensor Categorical::log_tail(const Tensor& k, TailSide side) const {
  const Tensor point = k.unsqueeze(-1);
  const Tensor counted = side == TailSide::kBelow ? values() <= point : values() > point;
  return math::log_sum_exp(at::where(counted, log_probs(), log_impossible(point)), -1).clamp_max(0);
}

}  // namespace credence::dist
