#include <credence/distributions/all_combinators.h>
#include <credence/distributions/all_discrete.h>
#include <credence/distributions/kl.h>

#include "distributions/widening.h"

namespace credence::dist {
namespace {

/// Of one trial.
Tensor trial_kl(const Tensor& q_logits, const Tensor& p_logits) {
  return closed_form_kl(Bernoulli(q_logits, Validate::kNo), Bernoulli(p_logits, Validate::kNo)).value();
}

Tensor binomial_kl(const Binomial& q, const Binomial& p) {
  if (const auto wide = kl_if_widened(q, p)) return *wide;
  if (surely(q.total_count() == p.total_count())) {
    const Tensor total = at::broadcast_tensors({q.total_count(), p.total_count()}).front();
    return weighted_log(total, trial_kl(q.logits(), p.logits()));
  }
  // The binomial coefficients no longer cancel, so their part is summed.
  const Tensor extra = p.total_count() - q.total_count();
  const Tensor larger = at::maximum(p.total_count(), q.total_count());
  const auto coefficients = [&](const Tensor& k, const Tensor&) {
    const Tensor inside = at::minimum(k.clamp_min(0), q.total_count());
    return log_choose(q.total_count(), inside) - log_choose(larger, inside);
  };
  const Binomial spread(q.total_count() + at::zeros_like(extra), q.logits(), Validate::kNo);
  const Tensor finite = weighted_log(q.total_count(), trial_kl(q.logits(), p.logits())) +
                        weighted_log(extra, math::softplus(p.logits())) + count_expectation(spread, coefficients);
  const Tensor beyond = at::where(q.logits() > -kInfinity, kInfinity, -p.log_prob(0));
  return at::where(extra < 0, beyond, finite);
}

Tensor geometric_kl(const Geometric& q, const Geometric& p) { return trial_kl(q.logits(), p.logits()) / q.probs(); }

Tensor poisson_kl(const Poisson& q, const Poisson& p) {
  if (const auto wide = kl_if_widened(q, p)) return *wide;
  const Tensor has_events = q.rate() > 0;
  const Tensor ratio = at::where(has_events, q.rate(), 1) / at::where(has_events, p.rate(), 1);
  return q.rate() * ratio.log() + (p.rate() - q.rate());
}

Tensor bernoulli_poisson_kl(const Bernoulli& q, const Poisson& p) {
  return p.rate() - weighted_log(q.probs(), p.rate().log()) - q.entropy();
}

/// A Poisson has mass beyond any bound, unless its rate is zero.
Tensor poisson_bounded_kl(const Poisson& q, const Family& p) {
  return at::where(q.rate() > 0, kInfinity, -p.log_prob(0));
}

std::optional<Tensor> sample_kl(const Sample& q, const Sample& p) {
  const auto each = q.sample_shape() == p.sample_shape() ? closed_form_kl(q.base(), p.base()) : std::nullopt;
  return each ? std::optional(*each * q.count()) : std::nullopt;
}

std::optional<Tensor> transformed_kl(const Transformed& q, const Transformed& p) {
  return q.bijector().is_same(p.bijector()) ? closed_form_kl(q.base(), p.base()) : std::nullopt;
}

[[maybe_unused]] const bool kDiscreteFormulasRegistered = [] {
  const auto one_hot_kl = [](const auto& q, const auto& p) { return closed_form_kl(q.index(), p.index()); };
  register_kl<OneHotCategorical, OneHotCategorical>(one_hot_kl);
  register_kl<OneHotCategorical, OneHotCategoricalStraightThrough>(one_hot_kl);
  register_kl<OneHotCategoricalStraightThrough, OneHotCategorical>(one_hot_kl);
  register_kl<OneHotCategoricalStraightThrough, OneHotCategoricalStraightThrough>(one_hot_kl);
  register_kl<Binomial, Binomial>(binomial_kl);
  register_kl<Geometric, Geometric>(geometric_kl);
  register_kl<Poisson, Poisson>(poisson_kl);
  register_kl<Bernoulli, Poisson>(bernoulli_poisson_kl);
  register_kl<Poisson, Bernoulli>(poisson_bounded_kl);
  register_kl<Poisson, Binomial>(poisson_bounded_kl);
  register_kl<Sample, Sample>(sample_kl);
  register_kl<Transformed, Transformed>(transformed_kl);
  return true;
}();

}  // namespace
}  // namespace credence::dist
