#include <credence/distributions/bernoulli.h>
#include <credence/distributions/multivariate_normal_tril.h>
#include <credence/distributions/normal.h>
#include <credence/ep/regression.h>
#include <credence/math/series.h>

#include <numeric>

#include "ep/sites.h"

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

/// log P(y = 1) for f with these means and variances, which are plain doubles.
Tensor log_mass_of_one(EpLikelihood::Kind kind, const Tensor& mean, const Tensor& variance) {
  Tensor log_mass = at::empty_like(mean);
  std::vector<double> unused(mean.numel());
  simd::tilt(propagation::link_of(kind), mean.const_data_ptr<double>(), variance.const_data_ptr<double>(), mean.numel(),
             {log_mass.data_ptr<double>(), unused.data(), unused.data()});
  return log_mass;
}

/// Sweeps that move all the sites together, for as long as they keep closing in, and then sweeps that take them in
/// turn.
class Sweeps {
 public:
  Sweeps(propagation::RegressionSites& sites, const propagation::Moments& prior, double damping)
      : current(prior), sites_(sites), prior_(prior), base_(prior.natural()), step_(1 - damping) {
    if (const auto first = propagation::moments_of(base_.times(sites.expand_about_zero()))) {
      current = *first;
    } else {
      start_again();
    }
  }

  void sweep() {
    constexpr double kLeastStep = 0.1;
    constexpr int kMostSlowSweeps = 3;
    constexpr double kFar = 0.25;  // damped sites that are far too precise change by 0.5 or more
    if (is_together_ && slow_sweeps_ >= kMostSlowSweeps) {
      is_together_ = false;
      if (change > kFar) start_again();
    }
    const auto next = propagation::moments_of(
        base_.times(is_together_ ? sites_.sweep_together(current, step_) : sites_.sweep_in_turn(current, step_)));
    if (!next && is_together_) return start_again();
    ++count;
    if (!next) {
      throw NumericalError(
          fmt::format("ep: the precision is singular to rounding in sweep {}. Narrow the prior, or "
                      "rescale the columns of x and drop any that repeat others",
                      count));
    }
    std::vector<double> moves = propagation::movement(current, *next);
    // A direction that is narrow and oblique hardly shows in the weights' own standard deviations.
    const auto before = current.scale_tril.accessor<double, 2>();
    const auto after = next->scale_tril.accessor<double, 2>();
    for (int64_t i = 0; i < after.size(0); ++i) moves.push_back(1 - (before[i][i] / after[i][i]));
    const double last_change = std::exchange(change, propagation::greatest_move(moves) / step_);
    if (is_together_) {
      slow_sweeps_ += change < (1 - (0.3 * step_)) * last_change ? 0 : 1;
    } else if (change > 0.9 * last_change && step_ > kLeastStep &&
               std::inner_product(moves.begin(), moves.end(), last_moves_.begin(), 0.0) < 0) {
      step_ /= 2;  // it oscillates
    }
    last_moves_ = std::move(moves);
    current = *next;
  }

  propagation::Moments current;
  double change = HUGE_VAL;
  int64_t count = 0;

 private:
  void start_again() {
    is_together_ = false;
    sites_.flatten();
    current = prior_;
    change = HUGE_VAL;
  }

  propagation::RegressionSites& sites_;
  propagation::Moments prior_;
  propagation::Natural base_;
  double step_;
  bool is_together_ = true;
  int slow_sweeps_ = 0;
  std::vector<double> last_moves_;
};

}  // namespace

EpLikelihood EpLikelihood::gaussian(const Operand& scale) {
  const Tensor wide = as_plain_doubles(unify("EpLikelihood::gaussian", {scale}).front());
  require_positive("EpLikelihood::gaussian", "scale", wide);
  return {Kind::kGaussian, wide};
}

EpRegression ep(const Distribution& prior, const Tensor& x, const Tensor& y, const EpLikelihood& likelihood,
                const EpOptions& options) {
  propagation::check_sweeps("ep", options.damping(), options.max_sweeps());
  require_positive("ep", "tolerance", options.tolerance());
  require(x.defined(), "ep: x is an undefined tensor");
  require(x.dim() == 2 && x.size(1) > 0, "ep: x has shape {}; it must be [rows, features]", x.sizes());
  const Tensor inputs = as_plain_doubles(x);
  require_finite("ep", "x", inputs);
  propagation::RegressionSites sites(inputs, checked_targets(y, x.size(0), likelihood), likelihood);
  const propagation::Moments start = propagation::normal_prior("ep", prior, x.size(1));
  Sweeps sweeps(sites, start, options.damping());
  while (sweeps.count < options.max_sweeps() && sweeps.change > options.tolerance()) sweeps.sweep();
  const propagation::Moments& current = sweeps.current;

  const at::TensorOptions wanted = x.is_floating_point() ? x.options() : x.options().dtype(at::kDouble);
  EpRegression result(current.distribution(wanted), likelihood);
  const auto [log_masses, log_sites] = sites.score(current);
  // The evidence is the prior times the sites over the approximation, at any point. At the mean little cancels.
  result.log_evidence = start.log_density(current.mean) + log_sites - current.log_density(current.mean);
  result.loo_log_density = log_masses.to(wanted);
  result.sweeps = sweeps.count;
  result.change = sweeps.change;
  result.converged = sweeps.change <= options.tolerance();
  if (!result.converged) {
    result.warnings.push_back(fmt::format(
        "It did not converge: sweep {} moved the result by {:.2g} standard deviations, above the tolerance of {:g}. "
        "Raise max_sweeps, or the damping if it oscillates.",
        sweeps.count, sweeps.change, options.tolerance()));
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
  const Tensor mean = as_plain_doubles(f.mean());
  const Tensor variance = as_plain_doubles(f.variance());
  const Tensor logits =
      log_mass_of_one(likelihood.kind(), mean, variance) - log_mass_of_one(likelihood.kind(), -mean, variance);
  return dist::Bernoulli(logits.to(f.options()));
}

}  // namespace credence
