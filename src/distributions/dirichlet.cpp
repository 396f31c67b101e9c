#include <credence/bijectors/softmax_centered.h>
#include <credence/distributions/beta.h>
#include <credence/distributions/dirichlet.h>
#include <credence/math/special.h>

#include "distributions/multivariate.h"

namespace credence::dist {
namespace {

/// The log density at exp(logs), for concentrations of any size.
Tensor concentrated_log_density(const Tensor& a, const Tensor& logs) {
  const Tensor total = a.sum(-1);
  // The multinomial's form has a term total (1 - sum of x). It keeps the rounding of x out of the value, but must not
  // enter the gradient.
  const Tensor sum = logs.exp().sum(-1);
  return math::log_multinomial(a, logs) + (a.log() - logs).sum(-1) - total.log() + total * (sum - sum.detach());
}

}  // namespace

Dirichlet::Dirichlet(const Tensor& concentration, Validate validate)
    : Parametric("Dirichlet", unify("Dirichlet", {concentration}), {1},
                 {math::vector_size("Dirichlet", "concentration", concentration, 2)}) {
  if (validate == Validate::kYes) require_positive(name(), "concentration", this->concentration());
}

Support Dirichlet::support() const {
  return {"simplex", bijectors::SoftmaxCentered(), Operand(0).tensor(), Operand(1).tensor()};
}

Tensor Dirichlet::mean() const { return concentration() / total(); }

Tensor Dirichlet::mean_log() const { return concentration().digamma() - total().digamma(); }

Tensor Dirichlet::variance() const {
  const Tensor share = mean();
  return share * (1 - share) / (total() + 1);
}

Tensor Dirichlet::covariance() const {
  const Tensor share = mean();
  return (at::diag_embed(share) - multivariate::outer(share, share)) / (total() + 1).unsqueeze(-1);
}

Tensor Dirichlet::mode() const {
  const Tensor excess = concentration() - 1;
  return at::where(excess.amin(-1, /*keepdim=*/true) >= 0, excess / excess.sum(-1, /*keepdim=*/true), kNaN);
}

Tensor Dirichlet::entropy() const {
  return (math::log_gamma_entropy(concentration()) + mean_log()).sum(-1) -
         math::log_gamma_entropy(concentration().sum(-1));
}

Distribution Dirichlet::marginals() const { return Beta(concentration(), total() - concentration(), Validate::kNo); }

Tensor Dirichlet::log_normalizer() const { return concentration().lgamma().sum(-1) - concentration().sum(-1).lgamma(); }

Tensor Dirichlet::log_gamma_draws(at::IntArrayRef shape, const Generator& generator) const {
  return math::log_gamma_noise(concentration(), math::expand_front(concentration(), shape), generator);
}

Tensor Dirichlet::sample_log(at::IntArrayRef shape, const Generator& generator) const {
  require(std::ranges::all_of(shape, [](int64_t size) { return size >= 0; }),
          "Dirichlet.sample_log: shape is {}; no size may be negative", shape);
  return log_gamma_draws(shape, generator).log_softmax(-1);
}

Tensor Dirichlet::draw(at::IntArrayRef shape, const Generator& generator) const {
  // A zero would have an infinite density.
  const bool is_wide = concentration().scalar_type() == at::kDouble;
  const double least = is_wide ? std::numeric_limits<double>::min() : std::numeric_limits<float>::min();
  return log_gamma_draws(shape, generator).softmax(-1).clamp_min(least);
}

Tensor Dirichlet::log_prob_from_log(const Tensor& log_value) const {
  const Tensor logs = Operand(log_value).to(options());
  require(logs.dim() > 0 && logs.sizes().back() == event_shape().front() &&
              broadcast_shapes(logs.sizes(), concentration().sizes()),
          "Dirichlet.log_prob_from_log: the value has shape {}; it must end in the event shape {}, after sizes that "
          "broadcast with the batch shape {}",
          logs.sizes(), event_shape(), batch_shape());
  if (!math::is_modest(concentration())) return concentrated_log_density(concentration(), logs);
  return ((concentration() - 1) * logs).sum(-1) - log_normalizer();
}

Tensor Dirichlet::log_density(const Tensor& value) const {
  const Tensor x = value.detach();
  const Tensor is_off = (x.amin(-1) < 0).logical_or((x.sum(-1) - 1).abs() > multivariate::slack(x));  // false for NaN
  const auto formula = [&](const Tensor& point) {
    const Tensor powers = concentration() - 1;
    if (math::is_modest(concentration())) return multivariate::weighted_log(powers, point).sum(-1) - log_normalizer();
    // On the boundary the density is zero or infinite, or for a power of zero as it is just inside.
    const Tensor is_zero = point == 0;
    const Tensor limit = at::where(powers == 0, 0, -kInfinity * powers.detach());
    return concentrated_log_density(concentration(), at::where(is_zero, 1e-37, point).log()) +
           at::where(is_zero, limit, 0).sum(-1);
  };
  return where_inside(is_off.logical_not(), value, 1, formula, -kInfinity, 1);
}

}  // namespace credence::dist
