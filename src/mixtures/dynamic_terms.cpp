#include "mixtures/dynamic_terms.h"

#include <credence/distributions/parametric.h>
#include <credence/math/series.h>

namespace credence::dist::dynamic {
namespace {

constexpr double kLogFarthestPoint = 300;

/// Capped where the survival function has long underflowed, so that the hazard cannot overflow.
Tensor weibull_log_hazard(const Component& body, const Tensor& log_x) {
  const Tensor log_hazard = body.concentration * (log_x - body.scale.log());
  return log_hazard.clamp_max(log_hazard.scalar_type() == at::kDouble ? 230 : 70);
}

/// formula(the tail's hazard), and `otherwise` beyond the end that a negative concentration gives it.
template <class Formula>
Tensor of_pareto_hazard(const Component& tail, const Tensor& x, const Formula& formula, double otherwise) {
  const Tensor z = x * tail.scale.reciprocal();
  const auto inside = [&](const Tensor& inner) { return formula(math::log1p_over(tail.concentration, inner)); };
  return where_inside(tail.concentration * z > -1, z, 0, inside, otherwise);
}

}  // namespace

Tensor Component::hazard(const Tensor& x) const {
  return is_tail ? of_pareto_hazard(*this, x, std::identity(), kEndless) : weibull_log_hazard(*this, x.log()).exp();
}

Tensor Component::point(const Tensor& hazard) const {
  if (!is_tail) return scale * (hazard.log() * concentration.reciprocal()).clamp_max(kLogFarthestPoint).exp();
  const Tensor most = kLogFarthestPoint / concentration.detach().clamp_min(1 / kEndless);
  return scale * math::expm1_over(concentration, at::where(hazard < most, hazard, most));
}

Tensor Weights::of(bool tail) const {
  return tail ? at::where(left, lesser, 1 - lesser) : at::where(left, 1 - lesser, lesser);
}

Terms::Terms(const std::vector<Tensor>& parameters)
    : body{parameters[0], parameters[1], false},
      tail{parameters[5], parameters[4], true},
      weight_loc(parameters[2]),
      weight_scale(parameters[3]) {}

Weights Terms::weights(const Tensor& x) const {
  const Tensor z = (x - weight_loc) * weight_scale.reciprocal();
  const Tensor left = z < 0;
  // The epsilon keeps the gradient finite at z = 0.
  return {left, (at::where(left, -z, z) + math::epsilon_of(z)).reciprocal().atan() * std::numbers::inv_pi};
}

Tensor Terms::log_kernel(const Tensor& x) const {
  const Tensor log_x = x.log();
  const Tensor log_hazard = weibull_log_hazard(body, log_x);
  const Tensor log_body = log_hazard - log_hazard.exp() - log_x + body.concentration.log();
  const Tensor log_tail = of_pareto_hazard(
      tail, x, [&](const Tensor& hazard) { return (-1 - tail.concentration) * hazard - tail.scale.log(); }, -kInfinity);
  // The greater density is taken out, and the other is then `ratio` times that.
  const Tensor tail_leads = log_tail > log_body;
  const Tensor greater = at::where(tail_leads, log_tail, log_body);
  const Tensor ratio = (at::where(tail_leads, log_body, log_tail) - greater).exp();
  const auto [left, lesser] = weights(x);
  // The weight `lesser` belongs to the tail on the left, and to the body on the right.
  const Tensor shift = lesser * (1 - ratio);
  const Tensor lesser_leads = (tail_leads & left) | ~(tail_leads | left);
  return greater + at::where(lesser_leads, ratio + shift, 1 - shift).log();
}

Tensor Terms::split() const { return (weight_loc.square() + weight_scale.square()).sqrt(); }

}  // namespace credence::dist::dynamic
