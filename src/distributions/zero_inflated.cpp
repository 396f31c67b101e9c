#include <credence/distributions/zero_inflated.h>

#include "distributions/combining.h"

namespace credence::dist {

ZeroInflated::ZeroInflated(const Distribution& base, const Operand& logits, Validate validate)
    : ZeroInflated(base, beside(base, "ZeroInflated", {logits}), validate) {}

ZeroInflated::ZeroInflated(const Distribution& base, const std::vector<Tensor>& logits, Validate validate)
    : Family(scalar_batch("ZeroInflated", base, logits), {},
             joined(base.to(logits.front().options()).parameters(), logits)),
      base_(base.to(options())) {
  if (validate == Validate::kYes) require_logits("ZeroInflated", "logits", this->logits());
}

ZeroInflated ZeroInflated::from_probs(const Distribution& base, const Operand& probs) {
  return {base, logits_from_probs("ZeroInflated", beside(base, "ZeroInflated", {probs}).front()), Validate::kNo};
}

Support ZeroInflated::support() const {
  Support whole = base_.support();
  whole.bijector.reset();
  return support_within(whole, bound_or(whole.low, -kInfinity, options()).clamp_max(0),
                        bound_or(whole.high, kInfinity, options()).clamp_min(0));
}

Distribution ZeroInflated::map_batch(const BatchMap& map) const {
  const Distribution base = broadcast_with(base_, logits());
  const Tensor whole = logits().sizes() == batch_shape() ? logits() : logits().expand_as(batch_template(base));
  const Distribution mapped = base.map_batch(map);
  return ZeroInflated(mapped, map(whole), Validate::kNo);
}

Tensor ZeroInflated::draw(at::IntArrayRef shape, const Generator& generator) const {
  const Tensor x = broadcast_with(base_, logits()).sample(shape, generator);
  return at::where(uniform_noise(logits().expand_as(x), generator) < probs(), 0, x);
}

Tensor ZeroInflated::mixed(const Tensor& has_zero, const Tensor& under_base) const {
  const Tensor rest = under_base - math::softplus(logits());
  return at::where(has_zero, at::logaddexp(rest, -math::softplus(-logits())), rest);
}

Tensor ZeroInflated::log_density(const Tensor& x) const {
  const Support range = base_.support();
  const Tensor is_zero = x == 0;
  if (range.is_integer) return mixed(is_zero, base_.log_prob(x));
  const Tensor zero = at::zeros({}, x.options());
  const Tensor own_atom =
      range.bijector ? log_impossible(zero) : log_probability_between(base_, just_below(range, zero), zero);
  return mixed(is_zero, at::where(is_zero, own_atom, base_.log_prob(at::where(is_zero, 0.618, x))));
}

Tensor ZeroInflated::value_at(const Tensor& p) const {
  return is_counted(support()) ? count_quantile(*this, p) : Family::value_at(p);
}

}  // namespace credence::dist
