#include <credence/distributions/bernoulli.h>
#include <credence/distributions/multivariate_normal_tril.h>
#include <credence/distributions/normal.h>
#include <credence/ep/regression.h>
#include <credence/math/scalar_functions.h>
#include <credence/math/series.h>

#include "ep/sites.h"
#include "ep/tilts.h"

namespace credence {
namespace {

Tensor as_plain_doubles(const Tensor& tensor) { return tensor.detach().to(at::kCPU, at::kDouble).contiguous(); }

/// The mean and variance of x' w for each row of x [N, D]. A block at a time stays in the cache.
std::pair<Tensor, Tensor> project(const Tensor& x, const Tensor& mean, const Tensor& scale_tril) {
  std::vector<Tensor> variances;
  for (const Tensor& rows : x.split(std::max<int64_t>(32'768 / x.size(1), 256)))
    variances.push_back(rows.mm(scale_tril).square().sum(1));
  return {x.mv(mean), at::cat(variances)};
}

Tensor checked_targets(const Tensor& y, int64_t rows, const EpLikelihood& likelihood) {
  require(y.defined(), "ep: y is an undefined tensor");
  require(y.sizes() == at::IntArrayRef{rows} || y.sizes() == at::IntArrayRef{rows, 1},
          "ep: y has shape {}; it must have one value for each of the {} rows of x", y.sizes(), rows);
  Tensor targets = as_plain_doubles(y).view(rows);
  if (likelihood.kind() == EpLikelihood::Kind::kGaussian) {
    require_finite("ep", "y", targets);
    require(likelihood.scale().dim() == 0 || likelihood.scale().sizes() == targets.sizes(),
            "ep: the likelihood's scale has shape {}; it must be [] or [{}]", likelihood.scale().sizes(), rows);
  } else {
    require_all((targets == 0) | (targets == 1), "ep", "y", targets, "it must be 0 or 1");
  }
  return targets;
}

template <propagation::Tilt (*kTilt)(double, double)>
double predictive_logit(const math::Scalars& s) {
  return kTilt(s[0], s[1]).log_mass - kTilt(-s[0], s[1]).log_mass;
}

}  // namespace

EpLikelihood EpLikelihood::gaussian(const Operand& scale) {
  const Tensor wide = as_plain_doubles(unify("EpLikelihood::gaussian", {scale}).front());
  require_positive("EpLikelihood::gaussian", "scale", wide);
  return {Kind::kGaussian, wide};
}

EpRegression ep(const Distribution& prior, const Tensor& x, const Tensor& y, const EpLikelihood& likelihood,
                const EpOptions& options) {
  constexpr double kLeastStep = 0.1;
  propagation::check_sweeps("ep", options.damping(), options.max_sweeps());
  require_positive("ep", "tolerance", options.tolerance());
  require(x.defined(), "ep: x is an undefined tensor");
  require(x.dim() == 2 && x.size(1) > 0, "ep: x has shape {}; it must be [rows, features]", x.sizes());
  const Tensor inputs = as_plain_doubles(x);
  require_finite("ep", "x", inputs);
  propagation::RegressionSites sites(inputs, checked_targets(y, x.size(0), likelihood), likelihood);
  const propagation::Moments start = propagation::normal_prior("ep", prior, x.size(1));
  const propagation::Natural base = start.natural();

  propagation::Moments current = start;
  double step = 1 - options.damping();
  double change = HUGE_VAL;
  Tensor last_move;
  int64_t sweeps = 0;
  for (; sweeps < options.max_sweeps() && !(change <= options.tolerance()); ++sweeps) {
    const auto next = propagation::moments_of(base.times(sites.sweep(current, step)));
    if (!next) {
      throw NumericalError(
          fmt::format("ep: the precision is singular to rounding in sweep {}. Narrow the prior, or "
                      "rescale the columns of x and drop any that repeat others",
                      sweeps + 1));
    }
    const Tensor move = propagation::movement(current, *next) / step;
    const double last_change = std::exchange(change, move.abs().max().item<double>());
    const bool oscillates = change > 0.9 * last_change && move.dot(last_move).item<double>() < 0;
    if (oscillates && step > kLeastStep) step /= 2;
    last_move = move;
    current = *next;
  }

  const at::TensorOptions wanted = x.is_floating_point() ? x.options() : x.options().dtype(at::kDouble);
  EpRegression result(current.distribution(wanted), likelihood);
  const auto [means, variances] = project(inputs, current.mean, current.scale_tril);
  const auto [log_masses, log_sites] = sites.score(means, variances);
  // The evidence is the prior times the sites over the approximation, at any point. At the mean little cancels.
  result.log_evidence = start.log_density(current.mean) + log_sites - current.log_density(current.mean);
  result.loo_log_density = log_masses.to(wanted);
  result.sweeps = sweeps;
  result.change = change;
  result.converged = change <= options.tolerance();
  if (!result.converged) {
    result.warnings.push_back(fmt::format(
        "It did not converge: sweep {} moved the result by {:.2g} standard deviations, above the tolerance of {:g}. "
        "Raise max_sweeps, or the damping if it oscillates.",
        sweeps, change, options.tolerance()));
  }
  return result;
}

Distribution EpRegression::latent(const Tensor& x) const {
  const auto weights = posterior.as<dist::MultivariateNormalTriL>();
  const int64_t width = weights.event_shape().front();
  require(x.defined(), "EpRegression: x is an undefined tensor");
  require(x.dim() > 0 && x.size(-1) == width, "EpRegression: x has shape {}; it must end in {}", x.sizes(), width);
  require_finite("EpRegression", "x", x.to(weights.options()));
  const auto [mean, variance] =
      project(x.to(weights.options()).reshape({-1, width}), weights.loc(), weights.scale_tril());
  const at::IntArrayRef shape = x.sizes().slice(0, x.dim() - 1);
  return dist::Normal(mean.view(shape), variance.clamp_min(math::tiny_of(variance)).sqrt().view(shape));
}

Distribution EpRegression::predict(const Tensor& x) const {
  const Distribution f = latent(x);
  if (likelihood.kind() == EpLikelihood::Kind::kGaussian) {
    require(likelihood.scale().dim() == 0,
            "EpRegression.predict: each row had a scale of its own, so that of a new row is unknown; use latent()");
    return dist::Normal(f.mean(), (f.variance() + likelihood.scale().square().item<double>()).sqrt());
  }
  const auto logit = likelihood.kind() == EpLikelihood::Kind::kProbit ? predictive_logit<propagation::probit_tilt>
                                                                      : predictive_logit<propagation::logistic_tilt>;
  return dist::Bernoulli(math::map_scalars(logit, {f.mean(), f.variance()}));
}

}  // namespace credence
