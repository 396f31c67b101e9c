#include <credence/distributions/censored.h>
#include <credence/replay/primitives.h>

#include "distributions/combining.h"

namespace credence::dist {

Censored::Censored(const Distribution& base, const Operand& low, const Operand& high, Validate validate)
    : Censored(base, beside(base, "Censored", {low, high}), validate) {}

Censored::Censored(const Distribution& base, const std::vector<Tensor>& bounds, Validate validate)
    : Family(scalar_batch("Censored", base, bounds), {},
             joined(base.to(bounds.front().options()).parameters(), bounds)),
      base_(base.to(options())) {
  if (validate == Validate::kYes) require_all(low() < high(), "Censored", "low", low(), "it must be below high");
}

Support Censored::support() const {
  const Support whole = base_.support();
  const bool is_integer = whole.is_integer && replay::holds((low() == low().floor()) & (high() == high().floor()));
  return support_within({.name = {}, .is_integer = is_integer},
                        bound_or(whole.low, -kInfinity, options()).clamp(low(), high()),
                        bound_or(whole.high, kInfinity, options()).clamp(low(), high()));
}

Distribution Censored::map_batch(const BatchMap& map) const {
  const Distribution base = base_.expand(batch_shape()).map_batch(map);
  const Tensor least = map(low().expand(batch_shape()));
  return Censored(base, least, map(high().expand(batch_shape())), Validate::kNo);
}

Tensor Censored::draw(at::IntArrayRef shape, const Generator& generator) const {
  return sample_over(base_, batch_shape(), shape, generator).to(options()).clamp(low(), high());
}

Tensor Censored::log_density(const Tensor& value) const {
  const Tensor x = restore_bounds(value, low(), high());
  const Tensor at_low = log_tail_of(base_, low(), TailSide::kBelow);
  const Tensor at_high = log_tail_of(base_, just_below(base_.support(), high()), TailSide::kAbove);
  const Tensor elsewhere = at::where(x == low(), at_low, at::where(x == high(), at_high, log_impossible(x)));
  const Tensor is_between = (x > low()).logical_and(x < high());
  return at::where(is_between, base_.log_prob(at::where(is_between, x, 0.618)), elsewhere);
}

Tensor Censored::log_below(const Tensor& value) const {
  const Tensor x = restore_bounds(value, low(), high());
  return at::where(x < low(), -kInfinity, at::where(x >= high(), 0, log_tail_of(base_, x, TailSide::kBelow)));
}

Tensor Censored::log_above(const Tensor& value) const {
  const Tensor x = restore_bounds(value, low(), high());
  return at::where(x < low(), 0, at::where(x >= high(), -kInfinity, log_tail_of(base_, x, TailSide::kAbove)));
}

}  // namespace credence::dist
