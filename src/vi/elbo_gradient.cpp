#include "vi/elbo_gradient.h"

#include <ATen/ATen.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "joint/many_points.h"
#include "model/purity.h"

namespace credence::surrogates {
namespace {

bool may_replay(const Surrogate& surrogate, const std::vector<Tensor>& trainable) {
  const auto is_pure = [](const NamedModule& named) {
    const auto* part = named.module->as<Part>();
    return part != nullptr && part->is_pure();
  };
  return std::ranges::all_of(distinct_modules(surrogate.module()), is_pure) &&
         std::ranges::all_of(trainable, [](const Tensor& parameter) { return hook_count(parameter) == 0; });
}

}  // namespace

ElboGradient::ElboGradient(const Posterior& posterior, const Surrogate& surrogate, const std::vector<Tensor>& trainable,
                           const StepInputs& inputs, Replay replay)
    : model_(posterior, {.rows = inputs.rows()}, replay),
      log_densities_(inputs.noise().size(0)),
      slopes_(at::zeros({inputs.noise().size(0), posterior.dimension()}, at::kDouble)),
      loss_(at::zeros({}, at::kDouble)),
      forward_([&surrogate, noise = inputs.noise()] {
        const at::NoGradGuard no_grad;
        return std::vector<Tensor>{surrogate.transform(noise).value};
      }),
      backward_([this, &surrogate, trainable, noise = inputs.noise()] {
        const at::AutoGradMode with_gradients(true);
        const auto [z, log_prob] = surrogate.transform(noise);
        std::vector<Tensor> results = gradients_of((log_prob - (z * slopes_).sum(1)).mean(), trainable);
        results.push_back(log_prob.detach().mean());
        return results;
      }) {
  if (replay == Replay::kYes && may_replay(surrogate, trainable)) return;
  forward_.disable("not known to be pure");
  backward_.disable("not known to be pure");
}

std::optional<Updater::Evaluation> ElboGradient::evaluate() {
  const std::span<const double> draws = numbers_in(forward_.run().front());
  last_draw_ = draws.last(model_.dimension());
  model_.evaluate_many(draws, {.log_density = log_densities_, .gradient = numbers_in(slopes_)});
  const double log_density =
      std::accumulate(log_densities_.begin(), log_densities_.end(), 0.0) / static_cast<double>(log_densities_.size());
  if (!std::isfinite(log_density)) return std::nullopt;
  std::span<const Tensor> results;
  if (!run_finite(backward_, results)) return std::nullopt;
  *loss_.data_ptr<double>() = *results.back().const_data_ptr<double>() - log_density;
  return Updater::Evaluation{loss_, results.first(results.size() - 1)};
}

}  // namespace credence::surrogates
