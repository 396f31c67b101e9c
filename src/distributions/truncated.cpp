#include <credence/distributions/truncated.h>
#include <credence/replay/primitives.h>

#include "distributions/combining.h"

namespace credence::dist {

Truncated::Truncated(const Distribution& base, const Operand& low, const Operand& high, Validate validate)
    : Truncated(base, beside(base, "Truncated", {low, high}), validate) {}

Truncated::Truncated(const Distribution& base, const std::vector<Tensor>& bounds, Validate validate)
    : Family(scalar_batch("Truncated", base, bounds), {},
             joined(base.to(bounds.front().options()).parameters(), bounds)),
      base_(base.to(options())) {
  if (validate == Validate::kNo) return;
  require_all(low() <= high(), "Truncated", "low", low(), "it must not be above high");
  const at::NoGradGuard no_grad;
  require_all(log_normalizer() > -kInfinity, "Truncated", "low", low(), "the base must have mass from there to high");
}

Tensor Truncated::start() const { return just_below(base_.support(), low()); }
Tensor Truncated::log_normalizer() const { return log_probability_between(base_, start(), high()); }

Support Truncated::support() const {
  const Support whole = base_.support();
  const Tensor least = at::maximum(low(), bound_or(whole.low, -kInfinity, options()));
  const Tensor most = at::minimum(high(), bound_or(whole.high, kInfinity, options()));
  return whole.is_integer ? support_within(whole, least.ceil(), most.floor()) : support_within(whole, least, most);
}

Distribution Truncated::map_batch(const BatchMap& map) const {
  const Distribution base = base_.expand(batch_shape()).map_batch(map);
  const Tensor least = map(low().expand(batch_shape()));
  return Truncated(base, least, map(high().expand(batch_shape())), Validate::kNo);
}

Tensor Truncated::log_density(const Tensor& value) const {
  const Tensor x = restore_bounds(value, low(), high());
  const Tensor is_outside = (x < low()).logical_or(x > high());
  return where_inside(is_outside.logical_not(), x, 0.618, [this](const Tensor& y) { return base_.log_prob(y); }) -
         log_normalizer();
}

Tensor Truncated::log_below(const Tensor& x) const {
  const Tensor first = start();
  const Tensor inside = log_probability_between(base_, first, x.clamp(first, high())) - log_normalizer();
  return at::where(x >= high(), 0, inside.clamp_max(0));
}

Tensor Truncated::log_above(const Tensor& x) const {
  const Tensor inside = log_probability_between(base_, x.clamp(start(), high()), high()) - log_normalizer();
  return at::where(x < low(), 0, inside.clamp_max(0));
}

Tensor Truncated::base_level(const Tensor& p) const {
  return at::addcmul(log_tail_of(base_, start(), TailSide::kBelow).exp(), p, log_normalizer().exp());
}

Tensor Truncated::searched(const Tensor& p) const {
  if (is_counted(support())) return count_quantile(*this, p);
  Tensor x;
  {
    const at::NoGradGuard no_grad;
    x = Family::value_at(p);
  }
  // Family::value_at would leave the gradient out for a support without a bijector.
  return base_.support().bijector ? with_quantile_gradient(x, p) : x;
}

Tensor Truncated::value_at(const Tensor& p) const {
  const Tensor level = base_level(p);
  const bool has_digits = replay::holds((level > tiny_of(p)).logical_and(level < 1 - std::pow(epsilon_of(p), 0.25)));
  return has_digits && base_.support().bijector ? base_.quantile(level).clamp(low(), high()) : searched(p);
}

Tensor Truncated::draw(at::IntArrayRef shape, const Generator& generator) const {
  const Tensor log_mass = log_normalizer().detach();
  const Tensor p = uniform_noise(math::expand_front(log_mass, shape), generator);
  // The base's levels serve if the interval spans enough of them to keep three quarters of the noise's digits.
  const Tensor log_share = log_mass - log_tail_of(base_, high(), TailSide::kBelow).detach();
  const Tensor is_wide = (log_share > std::log(epsilon_of(p)) / 4).logical_and(log_mass > std::log(tiny_of(p)) / 2);
  if (!replay::holds(is_wide)) return searched(p);
  const Tensor x = base_.quantile(base_level(p).clamp(tiny_of(p), 1 - (epsilon_of(p) / 2)));
  return base_.support().is_integer ? x.clamp(low().ceil(), high().floor()) : x.clamp(low(), high());
}

}  // namespace credence::dist
