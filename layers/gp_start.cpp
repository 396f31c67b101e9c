// How a GP layer checks its options and finds its starting values.
#include <ATen/ATen.h>
#include <credence/core/error.h>
#include <credence/core/random.h>
#include <credence/layers/gp.h>
#include <credence/math/clustering.h>

#include <algorithm>

#include "gp_posterior.h"

namespace credence::layers {
namespace {

/// 1 if there is nothing to tell it from.
double gp_variance_for(const Tensor& residuals) {
  const double variance = residuals.defined() ? residuals.to(at::kDouble).square().mean().item<double>() : 0;
  return variance > 0 ? variance : 1;
}

/// Weights of about unit size, since Adam's steps are; the kernels carry the units.
Tensor starting_mixing(int64_t outputs, int64_t latents, const Tensor& residuals, uint64_t seed) {
  Tensor weights = at::randn({outputs, latents}, make_generator(seed), at::kDouble);
  weights /= weights.square().sum(1, true).sqrt();
  if (!residuals.defined()) return weights;
  const Tensor unit = residuals.to(at::kCPU, at::kDouble) / std::sqrt(gp_variance_for(residuals));
  const auto [variances, axes] = at::linalg_eigh(unit.t().mm(unit) / unit.size(0));
  // The random part keeps every latent GP in use, and tells apart those beyond the number of outputs.
  weights *= 0.1 * unit.square().mean(0).sqrt().clamp_min(1e-3).unsqueeze(1);
  weights.slice(1, 0, outputs) += (axes * variances.clamp_min(0).sqrt()).flip(1).slice(1, 0, latents);
  return weights;
}

/// Whether x starts with the model's own data, in units so small that Adam's steps would scatter points among them. A
/// network's features do not count, since they grow as they train.
bool is_in_small_units(const Tensor& x) {
  constexpr double kLeastSpread = 0.03;
  const auto starts_x = [&](const Tensor& data) {
    return data.dim() == 2 && data.size(1) <= x.size(1) && data.to(x.options()).equal(x.slice(1, 0, data.size(1)));
  };
  return std::ranges::any_of(Pass::current().inputs, starts_x) &&
         (kLeastSpread / math::column_spread(x)).square().mean().item<double>() > 1;
}

}  // namespace

void GPImpl::check_options() const {
  for (const auto& [name, value] :
       {std::pair("outputs", options.outputs()), std::pair("inducing", options.inducing().value_or(1)),
        std::pair("latents", options.latents().value_or(1)), std::pair("features", options.features())}) {
    require(value > 0, "GP: {} is {}; it must be positive", name, value);
  }
  require_positive("GP", "jitter", options.jitter().value_or(1));
  require_positive("GP", "initial_scale", options.initial_scale());
  require(!options.narrow_to_inputs() ||
              !(is_mixed() || has_separate_inducing() || options.separate_kernels() || !options.kernels().empty()),
          "GP: narrow_to_inputs needs unmixed outputs that share one kernel and one set of inducing points");
  if (const Tensor& weights = options.mixing(); weights.defined()) {
    require(weights.numel() > 0 && weights.dim() == 2 && weights.sizes() == Shape{options.outputs(), latent_count()},
            "GP: mixing has shape {}; it must be [outputs, latents], with {} outputs", weights.sizes(),
            options.outputs());
    require_finite("GP", "mixing", weights);
  }
  if (const Tensor& points = options.inducing_points(); points.defined()) {
    require((points.dim() == 2 || (points.dim() == 3 && points.size(0) == latent_count())) && points.numel() > 0 &&
                points.size(-2) == options.inducing().value_or(points.size(-2)),
            "GP: inducing_points has shape {}; it must be [inducing, inputs] or [{}, inducing, inputs]", points.sizes(),
            latent_count());
    require_finite("GP", "inducing_points", points);
  }
  if (const auto& list = options.kernels(); !list.empty()) {
    require(options.kernel() == nullptr, "GP: both kernel and kernels were given; give one of them");
    require(std::ssize(list) == latent_count(), "GP: kernels has {} entries; it needs one for each of the {} {}",
            list.size(), latent_count(), is_mixed() ? "latent GPs" : "outputs");
    require(std::ranges::none_of(list, [](const auto& entry) { return entry == nullptr; }),
            "GP: kernels holds a null pointer");
  }
}

void GPImpl::build(const Tensor& x) {
  const at::NoGradGuard no_grad;
  require(x.size(0) > 0, "GP: the first input has no rows; the layer takes its starting values from them");
  const Tensor& given = options.inducing_points();
  if (given.defined()) check_width(x, given.size(-1));

  const Tensor residuals = start_units(start_mean(x));
  start_kernels(x, residuals);
  if (is_mixed()) {
    const Tensor weights = options.mixing().defined()
                               ? options.mixing()
                               : starting_mixing(options.outputs(), latent_count(), residuals, seed_);
    mixing.initialize_if_empty(weights.to(x.options()));
  }
  const int64_t count = options.inducing().value_or(std::min<int64_t>(100, x.size(0)));
  const Tensor z = given.defined() ? given.to(x.options()) : math::k_means(x, count, seed_);
  if (!inducing_points.is_initialized() && is_in_small_units(x)) inducing_points.trainable(false);
  inducing_points.initialize_if_empty(has_separate_inducing() ? z.expand({latent_count(), -1, -1}) : z);
  start_q(x);
}

Tensor GPImpl::start_mean(const Tensor& x) {
  const Pass& pass = Pass::current();
  const int64_t outputs = options.narrow_to_inputs() ? std::min(options.outputs(), x.size(1)) : options.outputs();
  const bool has_targets = pass.targets.defined() && pass.targets.numel() == x.size(0) * outputs;
  const Tensor targets = has_targets ? pass.targets.reshape({-1, outputs}).to(x.dtype()) : Tensor();
  if (has_targets) mean->start_from_targets(x, targets);
  mean->build(x, outputs, /*is_hidden=*/pass.purpose == Pass::Purpose::kBuild && !pass.is_at_output);
  offset_.set_data(at::zeros({outputs}, x.options()));
  if (!has_targets) return {};
  if (options.mean() == nullptr) {
    const Tensor level = targets[0] + (targets - targets[0]).mean(0);  // exact for a constant column
    // To reach a level far from zero the kernel would need so much variance that it could not resolve the detail.
    offset_.set_data(at::where(level.abs() > 2 * targets.std(0, false), level, 0));
  }
  return targets - mean->forward(x) - offset_;
}

// One kernel variance cannot suit outputs of very different sizes, and nor can Adam's steps in the mixing weights.
Tensor GPImpl::start_units(const Tensor& residuals) {
  constexpr double kLeastShare = 0.1;
  const bool has_own_scales = is_mixed() ? options.mixing().defined() : kernels.size() > 1;
  if (!residuals.defined() || has_own_scales) return residuals;
  const Tensor sizes = residuals.to(at::kDouble).square().mean(0).sqrt();
  const Tensor shares = (sizes / sizes.max()).type_as(residuals);
  const Tensor is_small = (shares > 0).logical_and(shares < kLeastShare);
  if (!is_small.any().item<bool>()) return residuals;
  units_.set_data(at::where(is_small, shares, 1));
  return residuals / units_;
}

void GPImpl::start_kernels(const Tensor& x, const Tensor& residuals) {
  const bool has_own_column = residuals.defined() && kernels.size() > 1 && !is_mixed();
  std::vector<Tensor> variances;
  for (int64_t i = 0; i < std::ssize(kernels); ++i) {
    const Tensor own = has_own_column ? residuals.narrow(1, i, 1) : residuals;
    if (own.defined()) kernels[i]->start_from_targets(x, own);
    kernels[i]->build(x, gp_variance_for(own));
    variances.push_back(kernels[i]->diagonal(x).mean());
  }
  const Tensor variance = at::stack(variances).squeeze(0);
  jitter_scale_.set_data(at::pow(100, (at::where(variance > 0, variance, 1).log10() / 2).round()));
}

// q starts well inside the prior, whose noise would hide the input from the layers after this one.
void GPImpl::start_q(const Tensor& x) {
  const int64_t inducing = inducing_points.raw().size(-2);
  q_mu.initialize_if_empty(at::zeros({inducing, latent_count()}, x.options()));
  if (q_sqrt.is_initialized()) return;
  const Tensor identity = at::eye(inducing, x.options());
  const auto start_from = [&](const Tensor& factors) {
    // Of diagonal normals, the one nearest to the prior has its conditional variances.
    const Tensor scale = options.diagonal()
                             ? at::linalg_solve_triangular(factors, identity, /*upper=*/false).square().sum(1).rsqrt()
                             : factors;
    q_sqrt.initialize(options.initial_scale() * scale);
  };
  start_from(identity.expand({latent_count(), -1, -1}));
  if (options.whiten()) return;
  std::vector<Tensor> factors;
  for (const SparsePosterior& posterior : posteriors()) factors.push_back(posterior.prior_factor());
  start_from(at::stack(factors).expand({latent_count(), -1, -1}));
}

}  // namespace credence::layers
